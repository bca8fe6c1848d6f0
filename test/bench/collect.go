package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"
)

const (
	pluginName = "orchestrator-provider-bench"
	fileCount  = 100
	fileSize   = 10_000_000
)

const collectPipeline = `provider "bench" {
  options = { address = %q, user = %q, keys = %q }
}
job "big" {
  cluster {
    provider = "bench"
    nodes "node" { count = 1 }
  }
  collect "data" {
    on    = "node"
    paths = ["data"]
  }
}
`

func collect(f folder) []row {
	home := f.sub("home")
	data, random := home.sub("data"), rand.NewChaCha8([32]byte{})
	for i := range fileCount {
		file := must(os.Create(data.path(strconv.Itoa(i))))
		must(io.CopyN(file, random, fileSize))
		check(errors.Join(file.Sync(), file.Close()))
	}
	port, stop := startServer(f, home)
	defer stop()
	linkToSelf(pluginName)
	login := must(user.Current()).Username
	f.write("pipeline.hcl", fmt.Sprintf(collectPipeline, "127.0.0.1:"+port, login, f.path("authorized")))

	fetches := func(name, into string, words ...string) rival {
		return rival{name, func() cost {
			f.sub("out")
			took := f.measure(words...)
			folders, _ := filepath.Glob(f.path(into))
			demand(len(folders) == 1, "%s made no %s", name, into)
			f.output("diff", "-r", string(data), folders[0])
			check(os.RemoveAll(f.path("out")))
			return took
		}}
	}
	// The cipher is the one that the orchestrator agrees on. OpenSSH's own first choice is slower where the processor has AES.
	ssh := "ssh -F /dev/null -i key -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes -o UserKnownHostsFile=known -c aes128-gcm@openssh.com -p " + port
	costs := race("collect", 3,
		fetches("orchestrator", "out/big/artifacts/collect-data*/artifacts/data", "orchestrator", "apply", "pipeline.hcl", "--out", "out"),
		fetches("tar over ssh", "out/data", "bash", "-o", "pipefail", "-c", ssh+" 127.0.0.1 tar -cf - data | tar -xf - -C out"))
	ours, tar := costs[0], costs[1]
	return []row{{
		"1 GB collected from a node", fmt.Sprintf("%s, %.2f times", ours, ours.times(tar)), fmt.Sprintf("tar over ssh %s", tar), "1.5 times", ours.times(tar) <= 1.5,
	}}
}

// startServer starts OpenSSH on loopback, with a folder in place of this user's home.
func startServer(f, home folder) (port string, stop func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	_, port, _ = net.SplitHostPort(address)
	check(listener.Close())
	for _, name := range []string{"key", "host"} {
		f.output("ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", name)
	}
	f.write("authorized", f.read("key.pub"))
	f.write("known", "[127.0.0.1]:"+port+" "+f.read("host.pub"))
	f.write("sshd.conf", fmt.Sprintf(`ListenAddress %s
HostKey %q
AuthorizedKeysFile %q
SetEnv "HOME=%s"
ForceCommand cd && eval "$SSH_ORIGINAL_COMMAND"
AuthenticationMethods publickey
PermitUserRC no
StrictModes no
PidFile none
`, address, f.path("host"), f.path("authorized"), home))
	if os.Geteuid() == 0 {
		// Root's sshd does not start without this, which only its service makes.
		check(os.MkdirAll("/run/sshd", 0o755))
	}
	server := f.command("/usr/sbin/sshd", "-D", "-e", "-q", "-f", f.path("sshd.conf"))
	server.Stderr = os.Stderr
	check(server.Start())
	stop = func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	for until := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
			return port, stop
		} else if time.Now().After(until) {
			stop()
			check(fmt.Errorf("sshd did not start: %w", err))
		}
	}
}
