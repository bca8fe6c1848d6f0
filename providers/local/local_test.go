package local

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"orchestrator/providers"
)

var expires = time.Date(2040, 1, 2, 3, 4, 5, 0, time.UTC)

func request(id string, nodes int) providers.Request {
	return providers.Request{
		Ref:    providers.Ref{Stamp: providers.Stamp{Owner: "owner", Cluster: id, Expires: expires}},
		Arch:   machineArch(),
		Groups: []providers.NodeGroup{{Name: "node", Count: nodes, Arch: machineArch()}},
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, p Provider, r providers.Request) providers.Cluster {
	t.Helper()
	t.Cleanup(func() { must(t, p.Destroy(context.Background(), r.Ref)) })
	cluster, err := p.Create(t.Context(), r, func(string) {})
	must(t, err)
	return cluster
}

func TestSubnetsDifferBetweenFoldersAndConcurrentClusters(t *testing.T) {
	folders := []Provider{{Dir: t.TempDir()}, {Dir: t.TempDir()}}
	var subnets sync.Map
	var all sync.WaitGroup
	for i := range 200 {
		p, r := folders[i%2], request(fmt.Sprint("c", i/2), 1)
		defer func() {
			must(t, machineClaims(&folder{}).release(filepath.Join(resolve(p.Dir), "owner."+r.Stamp.Cluster+".local")))
		}()
		all.Go(func() {
			cluster, err := p.Create(t.Context(), r, func(string) {})
			if _, taken := subnets.LoadOrStore(cluster.CIDR, true); err != nil || taken {
				t.Errorf("subnet %s: taken %v, error %v", cluster.CIDR, taken, err)
			}
		})
	}
	all.Wait()
}

func TestClaimsRunOutAndReuseThoseOfRemovedFolders(t *testing.T) {
	c, a, b, late := claims{t.TempDir(), 2}, t.TempDir(), t.TempDir(), t.TempDir()
	first, err := c.take(a)
	must(t, err)
	second, err := c.take(b)
	if again, _ := c.take(a); err != nil || first == second || again != first {
		t.Fatalf("got %s, %s and again %s: %v", first, second, again, err)
	}
	if _, err := c.take(late); providers.ClassOf(err) != providers.NoCapacity {
		t.Errorf("want no capacity: %v", err)
	}
	must(t, os.Remove(b))
	if got, err := c.take(late); got != second {
		t.Errorf("got %s, want %s: %v", got, second, err)
	}
	must(t, c.release(a))
	if left, _ := os.ReadDir(c.dir); len(left) != 1 {
		t.Errorf("want one claim left: %v", left)
	}
}

func TestEveryAddressLiesInItsOwnSubnet(t *testing.T) {
	for slot := range subnetCount {
		s := subnet(slot)
		if !s.Contains(address(s, 0)) || !s.Contains(address(s, maxNodes-1)) || s.Overlaps(subnet(slot+1)) ||
			!s.Addr().IsLoopback() || s.Overlaps(netip.MustParsePrefix("127.0.0.0/16")) {
			t.Fatalf("slot %d is %s", slot, s)
		}
	}
}

func TestAnotherArchitecturePointsToLibvirt(t *testing.T) {
	r := request("c", 1)
	r.Groups[0].Arch = "riscv64"
	_, err := Provider{}.Validate(t.Context(), r)
	if got, _ := errors.AsType[*providers.Error](err); got == nil || got.Attribute != "nodes.node.arch" || !strings.Contains(err.Error(), `"libvirt"`) {
		t.Errorf("got %#v", got)
	}
}

func TestAllIsPrivateAndOneFolderHasOneName(t *testing.T) {
	base := t.TempDir()
	must(t, os.Symlink(base, filepath.Join(base, "link")))
	cluster := create(t, Provider{Dir: filepath.Join(base, "link", "é nodes")}, request("c", 1))
	direct, err := Provider{Dir: filepath.Join(base, "é nodes")}.Get(t.Context(), request("c", 1).Ref)
	if err != nil || direct.Nodes[0].Local.Home != cluster.Nodes[0].Local.Home {
		t.Errorf("got %+v: %v", direct, err)
	}
	must(t, filepath.Walk(filepath.Join(base, "é nodes"), func(path string, info os.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is %s", path, info.Mode())
		}
		return err
	}))
}

func TestDefaultFolderMustBeOurs(t *testing.T) {
	open, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	must(t, errors.Join(os.Chmod(open, 0o777), os.Symlink(t.TempDir(), link)))
	if makePrivate(open) == nil || makePrivate(link) == nil {
		t.Error("a folder that others can write to, or a link, was accepted")
	}
}

func TestStampsCannotLeadOutOfTheFolder(t *testing.T) {
	for _, stamp := range []providers.Stamp{{}, {Owner: "..", Cluster: "c"}, {Owner: "o", Cluster: "c/../.."}, {Owner: "a.b", Cluster: "c"}} {
		if err := (Provider{Dir: t.TempDir()}).Destroy(t.Context(), providers.Ref{Stamp: stamp}); providers.ClassOf(err) != providers.Invalid {
			t.Errorf("%+v: %v", stamp, err)
		}
	}
}

func TestClusterWithADamagedRecordIsListedUnexpiredAndDestroyed(t *testing.T) {
	p, r := Provider{Dir: t.TempDir()}, request("c", 1)
	home := create(t, p, r).Nodes[0].Local.Home
	must(t, os.WriteFile(filepath.Join(filepath.Dir(home), recordName), []byte(`{"form`), 0o600))
	must(t, os.Mkdir(filepath.Join(p.Dir, "my.notes"), 0o700))
	stamps, err := p.List(t.Context(), nil)
	if err != nil || len(stamps) != 1 || stamps[0].Cluster != "c" || !stamps[0].Expires.After(time.Now()) {
		t.Errorf("got %+v: %v", stamps, err)
	}
	if _, err := p.Get(t.Context(), r.Ref); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("want damage named: %v", err)
	}
	must(t, p.Destroy(t.Context(), r.Ref))
	if left, _ := os.ReadDir(p.Dir); len(left) != 1 {
		t.Errorf("want only the user's folder: %v", left)
	}
}

func TestNewerRecordIsRefusedAndKept(t *testing.T) {
	p, r := Provider{Dir: t.TempDir()}, request("c", 1)
	path := filepath.Join(filepath.Dir(create(t, p, r).Nodes[0].Local.Home), recordName)
	must(t, os.WriteFile(path, []byte(`{"format": 2, "nodes": "another shape"}`), 0o600))
	if err := p.Destroy(t.Context(), r.Ref); !errors.Is(err, errNewer) {
		t.Errorf("want a refusal: %v", err)
	}
	must(t, os.Remove(path))
}

func TestNodeWhoseHomeIsGoneIsLost(t *testing.T) {
	p, r := Provider{Dir: t.TempDir()}, request("c", 1)
	must(t, os.Remove(create(t, p, r).Nodes[0].Local.Home))
	if cluster, err := p.Get(t.Context(), r.Ref); err != nil || cluster.Nodes[0].State != providers.Lost {
		t.Errorf("got %+v: %v", cluster, err)
	}
}

func BenchmarkTwoHundredClusters(b *testing.B) {
	p := Provider{Dir: b.TempDir()}
	for b.Loop() {
		var all sync.WaitGroup
		for i := range 200 {
			all.Go(func() {
				r := request(fmt.Sprint("c", i), 3)
				_, err := p.Create(b.Context(), r, func(string) {})
				if err := errors.Join(err, p.Destroy(b.Context(), r.Ref)); err != nil {
					b.Error(err)
				}
			})
		}
		all.Wait()
	}
}
