package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"orchestrator/providers"
)

// account lists each resource between two times.
type account struct {
	mutex       sync.Mutex
	resources   []Resource
	from, until map[string]time.Time
	deleted     []string
}

// add adds a resource that lingers for a while after its deletion, or whose deletion is refused.
func (a *account) add(id string, stamp providers.Stamp, rank int, lingers time.Duration, refusal error) {
	a.resources = append(a.resources, Resource{Kind: "thing", ID: id, Tags: stamp.Tags(), Rank: rank, Slow: lingers > 0, Delete: func(context.Context) error {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		if refusal == nil && a.until[id].IsZero() {
			a.until[id], a.deleted = time.Now().Add(lingers), append(a.deleted, id)
		}
		return refusal
	}})
}

func (a *account) list() ([]Resource, error) {
	return slices.DeleteFunc(slices.Clone(a.resources), func(r Resource) bool {
		return time.Now().Before(a.from[r.ID]) || !a.until[r.ID].IsZero() && !time.Now().Before(a.until[r.ID])
	}), nil
}

func inAccount(t *testing.T, test func(*testing.T, *account)) {
	synctest.Test(t, func(t *testing.T) { test(t, &account{from: map[string]time.Time{}, until: map[string]time.Time{}}) })
}

func TestDestroyWaitsForSlowResourcesAndSparesNeighbours(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		a.add("network", testStamp, 1, 0, nil)
		a.add("machine", testStamp, 0, 10*time.Minute, nil)
		a.add("neighbour", providers.Stamp{Owner: "store", Cluster: "ci-10"}, 0, 0, nil)
		if err := Destroy(t.Context(), testStamp, a.list); err != nil || fmt.Sprint(a.deleted) != "[machine network]" || a.until["network"].Before(a.until["machine"]) {
			t.Errorf("deleted %q at %v: %v", a.deleted, a.until, err)
		}
	})
}

func TestDestroyFindsWhatWasTooNewToBeListed(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		a.add("new", testStamp, 0, 0, nil)
		a.from["new"] = time.Now().Add(time.Second)
		if err := Destroy(t.Context(), testStamp, a.list); err != nil || len(a.deleted) != 1 {
			t.Errorf("deleted %q: %v", a.deleted, err)
		}
	})
}

func TestSweepGoesPastARefusalAndThenNamesIt(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		a.add("stuck", testStamp, 0, 0, errors.New("denied"))
		a.add("other", testStamp, 1, 0, nil)
		began := time.Now()
		err := Sweep(t.Context(), testStamp, a.list)
		if !strings.Contains(fmt.Sprint(err), "thing stuck: denied") || fmt.Sprint(a.deleted) != "[other]" || time.Since(began) > time.Minute {
			t.Errorf("deleted %q in %s: %v", a.deleted, time.Since(began), err)
		}
	})
}

func TestListingThatFailsIsNotAnEmptyOne(t *testing.T) {
	down := errors.New("down")
	if err := Destroy(t.Context(), testStamp, func() ([]Resource, error) { return nil, down }); !errors.Is(err, down) {
		t.Error(err)
	}
}

func TestEachReturnsTheErrorThatDecides(t *testing.T) {
	full, denied := providers.Errorf(providers.NoCapacity, "full"), errors.New("denied")
	if err := Each([]error{full, nil, denied}, func(err error) error { return err }); !errors.Is(err, denied) || errors.Is(err, full) {
		t.Error(err)
	}
}
