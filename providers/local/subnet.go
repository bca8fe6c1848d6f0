package local

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"orchestrator/providers"
)

// A cluster has a /22 between 127.1.0.0 and 127.254.255.255.
const (
	subnetCount = 254 * 64
	firstHost   = 10
	maxNodes    = 1000
	claimPrefix = ".orchestrator-subnet-"
)

func subnet(slot int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{127, byte(1 + slot/64), byte(slot % 64 * 4), 0}), 22)
}

func address(subnet netip.Prefix, position int) netip.Addr {
	octets, host := subnet.Addr().As4(), firstHost+position
	return netip.AddrFrom4([4]byte{octets[0], octets[1], octets[2] + byte(host/256), byte(host)})
}

// claims is a folder with a link for each subnet in use, which points at its cluster. Making a link
// is atomic, needs no lock, and outlives the process as the cluster does.
type claims struct {
	dir   string
	count int
}

// machineClaims uses /tmp, not TMPDIR: loopback is shared by all users and all folders of clusters.
func machineClaims(f *folder) claims {
	if unix.Access("/tmp", unix.W_OK) != nil {
		return claims{filepath.Dir(f.path), subnetCount}
	}
	return claims{"/tmp", subnetCount}
}

// take returns a subnet that only this cluster has.
func (c claims) take(cluster string) (netip.Prefix, error) {
	// Scattering keeps a new cluster off the ports that the last one has only just closed.
	// Where addresses are set up by hand, the same few serve every time.
	start := 0
	if runtime.GOOS == "linux" {
		start = int(crc32.ChecksumIEEE([]byte(cluster)) % uint32(c.count))
	}
	for _, reclaim := range []bool{false, true} {
		for i := range c.count {
			candidate := subnet((start + i) % c.count)
			link := filepath.Join(c.dir, claimPrefix+candidate.Addr().String())
			// A folder that was removed by hand may have left processes, so its subnet is the last resort.
			if reclaim && dangling(link) {
				_ = os.Remove(link)
			}
			err := os.Symlink(cluster, link)
			if holder, _ := os.Readlink(link); holder == cluster {
				return candidate, nil
			}
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return netip.Prefix{}, fmt.Errorf("claim a loopback subnet: %w", err)
			}
		}
	}
	return netip.Prefix{}, providers.Errorf(providers.NoCapacity, "all %d loopback subnets are claimed in %s: run `orchestrator gc`", c.count, c.dir)
}

func dangling(link string) bool {
	holder, err := os.Readlink(link)
	if err != nil {
		return false
	}
	_, err = os.Lstat(holder)
	return errors.Is(err, fs.ErrNotExist)
}

// holders maps each of this user's links to its cluster.
func (c claims) holders() (map[string]string, error) {
	entries, err := os.ReadDir(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	holders := map[string]string{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), claimPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && ours(info) {
			link := filepath.Join(c.dir, entry.Name())
			holders[link], _ = os.Readlink(link)
		}
	}
	return holders, err
}

// holderNamed returns the path of the cluster whose folder has this name, wherever it lies, or nothing.
func (c claims) holderNamed(name string) string {
	holders, _ := c.holders()
	for _, holder := range holders {
		if filepath.Base(holder) == name {
			return holder
		}
	}
	return ""
}

// release needs no record, which a crash may have left without the subnet.
func (c claims) release(cluster string) error {
	holders, err := c.holders()
	for link, holder := range holders {
		if holder == cluster {
			err = errors.Join(err, os.Remove(link))
		}
	}
	return err
}

// checkBindable explains what macOS lacks: only Linux answers on all of 127.0.0.0/8 by itself.
func checkBindable(nodes []node) error {
	if runtime.GOOS == "linux" {
		return nil
	}
	var missing []string
	for _, n := range nodes {
		listener, err := net.Listen("tcp", netip.AddrPortFrom(n.Address, 0).String())
		if err != nil {
			missing = append(missing, n.Address.String())
			continue
		}
		listener.Close()
	}
	if len(missing) > 0 {
		return fmt.Errorf("loopback lacks the nodes' addresses: run `for a in %s; do sudo ifconfig lo0 alias $a; done`", strings.Join(missing, " "))
	}
	return nil
}
