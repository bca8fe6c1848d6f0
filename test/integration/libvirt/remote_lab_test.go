//go:build integration

package libvirt_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

const (
	remoteAddress = "192.0.2.2"
	// localAddress is this end of the wire to the remote host.
	localAddress = "192.0.2.1"
	remoteKeys   = "/run/lab/keys"
	sshQuery     = "?keyfile=" + remoteKeys + "/key&known_hosts=" + remoteKeys + "/known_hosts"
)

var remote = shared(func(t testing.TB) *lab {
	session(t)
	shell(t, `mkdir -p "$1" && cd "$1" && for key in key host_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done &&
		echo "* $(cat host_key.pub)" >known_hosts`, remoteKeys)
	writeCertificates(t, remoteKeys)
	host := exec.Command("unshare", "--net", "--mount", "./remote-host.sh", remoteKeys)
	background(t, host)
	eventually(t, "the wire to the remote host", func() error { return exec.Command("ip", "link", "set", "to-host", "up").Run() })
	shell(t, `ip address add "$1/24" dev to-host`, localAddress)
	root := fmt.Sprintf("/proc/%d/root", host.Process.Pid)
	l := &lab{
		options("uri", "qemu+ssh://tester@"+remoteAddress+"/system"+sshQuery, "accelerator", "emulation"),
		"qemu+unix:///system?socket=" + root + "/run/libvirt/libvirt-sock", root + "/var/lib/libvirt/images",
	}
	l.await(t)
	return l
})

// writeCertificates makes an authority, and certificates for the remote host and a client, under libvirt's names.
func writeCertificates(t testing.TB, dir string) {
	var authority *x509.Certificate
	var authorityKey *ecdsa.PrivateKey
	for _, name := range []string{"ca", "server", "client"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(t, err)
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
			IPAddresses: []net.IP{net.ParseIP(remoteAddress)}, BasicConstraintsValid: true,
		}
		if authority == nil {
			template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
			authority, authorityKey = template, key
		}
		certificate, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), authorityKey)
		must(t, err)
		private, err := x509.MarshalPKCS8PrivateKey(key)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name+"cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
		must(t, os.WriteFile(filepath.Join(dir, name+"key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	}
}

// relay carries connections to the remote host's sshd, and can cut them all.
type relay struct {
	net.Listener

	mu   sync.Mutex
	open []net.Conn
	// sent counts the bytes that went to the host. All is cut once, when it passes cutAt.
	sent, cutAt int
}

func newRelay(t testing.TB, cutAt int) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &relay{Listener: listener, cutAt: cutAt}
	t.Cleanup(func() {
		r.Close()
		r.cut()
	})
	go func() {
		for near, err := r.Accept(); err == nil; near, err = r.Accept() {
			go r.carry(near)
		}
	}()
	return r
}

func (r *relay) uri() string { return "qemu+ssh://tester@" + r.Addr().String() + "/system" + sshQuery }

func (r *relay) carry(near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", remoteAddress+":22")
	if err != nil {
		return
	}
	r.mu.Lock()
	r.open = append(r.open, near, far)
	r.mu.Unlock()
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, io.TeeReader(near, r))
	}()
	_, _ = io.Copy(near, far)
}

func (r *relay) Write(p []byte) (int, error) {
	r.mu.Lock()
	due := r.sent < r.cutAt && r.sent+len(p) >= r.cutAt
	r.sent += len(p)
	r.mu.Unlock()
	if due {
		r.cut()
	}
	return len(p), nil
}

// cut closes every connection, and returns the bytes sent so far.
func (r *relay) cut() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.open {
		conn.Close()
	}
	r.open = nil
	return r.sent
}
