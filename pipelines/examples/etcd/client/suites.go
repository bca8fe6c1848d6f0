package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

const (
	seedKeys   = 30
	writePause = 100 * time.Millisecond
)

// seedData differs between clusters, so that data from another one cannot pass.
func seedData() map[string]string {
	data := map[string]string{}
	for i := range seedKeys {
		data[fmt.Sprintf("seed/%02d", i)] = fmt.Sprintf("%s %d", os.Getenv("CLUSTER_ID"), i)
	}
	return data
}

func seed(s *suite) {
	cluster, data := members("ENDPOINT_CLIENT"), seedData()
	acknowledged := map[string]string{}
	s.test("every member accepts writes", func() error {
		for i, key := range slices.Sorted(maps.Keys(data)) {
			if err := cluster[i%len(cluster)].put(key, data[key]); err != nil {
				return err
			}
			acknowledged[key] = data[key]
		}
		return nil
	})
	testEachHolds(s, "the seed data", "seed", acknowledged)
}

func verify(s *suite) { testEachHolds(s, "the data written before the upgrade", "seed", seedData()) }

// writeDuring writes to each member in turn until the upgrade is over. A write that was refused may
// or may not have been applied. One that was acknowledged must be there.
func writeDuring(s *suite) {
	cluster, acknowledged := members("ENDPOINT_CLIENT"), map[string]string{}
	s.test("writes are acknowledged during the upgrade", func() error {
		attempts := 0
		for ; !exists(os.Getenv("UPGRADE_DONE")); attempts++ {
			key, value := fmt.Sprintf("during/%06d", attempts), time.Now().Format(time.RFC3339Nano)
			if cluster[attempts%len(cluster)].put(key, value) == nil {
				acknowledged[key] = value
			}
			time.Sleep(writePause)
		}
		fmt.Printf("%d of %d writes were acknowledged\n", len(acknowledged), attempts)
		if len(acknowledged) == 0 {
			return errors.New("no write was acknowledged")
		}
		return nil
	})
	testEachHolds(s, "every acknowledged write", "during", acknowledged)
}

func balanced(s *suite) {
	s.test("the load balancer serves the data", func() error {
		balancers := members("ENDPOINT_BALANCED")
		if len(balancers) != 1 {
			return fmt.Errorf("ENDPOINT_BALANCED holds %d addresses, not one", len(balancers))
		}
		return holds(balancers[0], "seed", seedData())
	})
}

func testEachHolds(s *suite, what, folder string, want map[string]string) {
	for i, m := range members("ENDPOINT_CLIENT") {
		s.test(fmt.Sprintf("member-%d holds %s", i, what), func() error { return holds(m, folder, want) })
	}
}

func holds(m member, folder string, want map[string]string) error {
	found, err := m.list(folder)
	if err != nil {
		return err
	}
	var lost []string
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if found[key] != want[key] {
			lost = append(lost, key)
		}
	}
	if len(lost) > 0 {
		return fmt.Errorf("%d of %d keys are lost or changed, first %v", len(lost), len(want), lost[:min(5, len(lost))])
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
