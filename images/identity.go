package images

import (
	"archive/tar"
	"bytes"
	"crypto/ed25519"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"
)

// What the small guest prints on its console.
const (
	// SmallBooting comes from its first process.
	SmallBooting = "guest: booting"
	// SmallReady comes once the SSH server has been started and the user data has run.
	SmallReady = "guest: ready"
	// SmallFailed comes in its place when the user data has failed.
	SmallFailed = "guest: user data failed"
	// SmallPaused comes when a guest with a Paused identity may be saved.
	SmallPaused = "guest: paused"
	// SmallCannotPause comes in its place when copies of the guest would share their random numbers.
	SmallCannotPause = "guest: cannot pause"
)

const (
	// Every seed has one size, so that a saved boot can go on with another.
	seedBytes = 1 << 20
)

// Identity is what makes a small guest one node.
type Identity struct {
	Hostname      string
	HostKey       ed25519.PrivateKey
	AuthorizedKey string
	// Hosts and Resolver are the text of /etc/hosts and /etc/resolv.conf.
	Hosts, Resolver string
	// NIC is on the cluster's network. Uplink is a second one, or zero.
	NIC, Uplink NIC
	// Gateway is the default route, or zero.
	Gateway netip.Addr
	// Script runs in the first boot.
	Script []byte
	// Paused makes the guest stop before it reads the rest, until Wake is written over the start of the seed.
	Paused bool
}

// NIC is a network interface.
type NIC struct {
	MAC     net.HardwareAddr
	Address netip.Prefix
}

// Seed returns the content of the seed disk: a sector that says whether to pause, then a tar archive.
func (id Identity) Seed() ([]byte, error) {
	first := "go"
	if id.Paused {
		first = "wait"
	}
	seed := bytes.NewBuffer(sector(first))
	gateway := ""
	if id.Gateway.IsValid() {
		gateway = id.Gateway.String()
	}
	network := fmt.Sprintf("MAC='%s' ADDRESS='%s' UPLINK_MAC='%s' UPLINK_ADDRESS='%s' GATEWAY='%s'\n",
		id.NIC.MAC, id.NIC.Address, id.Uplink.MAC, id.Uplink.Address, gateway)
	archive := tar.NewWriter(seed)
	for _, file := range []struct {
		name string
		mode int64
		text string
	}{
		{"etc/identity", 0o644, network},
		{"etc/hosts", 0o644, id.Hosts},
		{"etc/resolv.conf", 0o644, id.Resolver},
		{"etc/dropbear/host_key", 0o600, string(dropbearKey(id.HostKey))},
		{"root/.ssh/authorized_keys", 0o600, id.AuthorizedKey + "\n"},
		{"etc/user-data", 0o700, string(id.Script)},
		// Last, because the guest takes it as the sign that it has the rest.
		{"etc/hostname", 0o644, id.Hostname + "\n"},
	} {
		if file.text == "" {
			continue
		}
		if err := archive.WriteHeader(&tar.Header{Name: file.name, Mode: file.mode, Size: int64(len(file.text))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(file.text)); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	if seed.Len() > seedBytes {
		return nil, fmt.Errorf("user data of %d bytes does not fit the small guest's seed of 1 MiB", len(id.Script))
	}
	return append(seed.Bytes(), make([]byte, seedBytes-seed.Len())...), nil
}

// Wake returns the first sector of a seed that lets a paused guest go on, with its clock set.
func Wake(now time.Time) []byte {
	return sector(strconv.FormatInt(now.Round(time.Second).Unix(), 10))
}

func sector(line string) []byte {
	text := make([]byte, sectorBytes)
	copy(text, line+"\n")
	return text
}

// dropbearKey returns a private key in dropbear's own format.
func dropbearKey(key ed25519.PrivateKey) []byte {
	return ssh.Marshal(struct {
		Type string
		Key  []byte
	}{ssh.KeyAlgoED25519, key})
}
