// Package daemon talks to a libvirt daemon, here or on another host. It is the only user of go-libvirt.
package daemon

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
)

// URI is the way to a daemon.
type URI struct {
	url       *url.URL
	transport string
}

// parameters holds the query parameters that each transport takes.
var parameters = map[string][]string{
	"unix": {"socket"},
	"ssh":  {"keyfile", "known_hosts", "socket"},
	"tls":  {"pkipath"},
	"tcp":  {},
}

// ParseURI reads a libvirt connection URI.
func ParseURI(text string) (URI, error) {
	parsed, err := url.Parse(text)
	if err != nil {
		return URI{}, errors.New("it is not a URI: write one such as qemu+ssh://user@host/system")
	}
	driver, transport, _ := strings.Cut(parsed.Scheme, "+")
	if transport == "" {
		transport = "unix"
		if parsed.Host != "" {
			transport = "tls"
		}
	}
	switch _, known := parameters[transport]; {
	case driver != "qemu" || !known:
		return URI{}, errors.New("it must start with qemu://, qemu+unix://, qemu+ssh://, qemu+tls:// or qemu+tcp://")
	case parsed.Path != "/system" && parsed.Path != "/session":
		return URI{}, errors.New("its path must be /system or /session, as in qemu:///session")
	case transport == "unix" && parsed.Host != "":
		return URI{}, errors.New("qemu+unix takes no host")
	}
	uri := URI{parsed, transport}
	return uri, uri.check()
}

// ParseTunnel reads ssh://[USER@]HOST[:PORT], with the parameters of qemu+ssh.
func ParseTunnel(text string) (URI, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "ssh" {
		return URI{}, errors.New(`write "ssh://user@host:port" or "none"`)
	}
	uri := URI{parsed, "ssh"}
	return uri, uri.check()
}

func (u URI) check() error {
	if _, has := u.url.User.Password(); has {
		return errors.New("it must hold no password: use a key")
	}
	if host := u.url.Hostname(); u.Remote() && (host == "" || host[0] == '-') {
		return errors.New("it names no host")
	}
	query, err := url.ParseQuery(u.url.RawQuery)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if name == "no_verify" {
			return errors.New("no_verify is refused: the host's key or certificate is always checked")
		}
		if !slices.Contains(parameters[u.transport], name) {
			return fmt.Errorf("transport %s has no parameter %q: it takes %q", u.transport, name, parameters[u.transport])
		}
	}
	return nil
}

// String leaves out the parameters, which are long and say nothing of which host it is.
func (u URI) String() string {
	short, _, _ := strings.Cut(u.url.String(), "?")
	return short
}

// Remote reports whether the daemon is reached over the network.
func (u URI) Remote() bool { return u.transport != "unix" }

// Session reports whether the daemon is an unprivileged one.
func (u URI) Session() bool { return u.url.Path == "/session" }

// Tunnel returns the SSH login on a remote daemon's host.
func (u URI) Tunnel() URI {
	if u.transport == "ssh" {
		return u
	}
	host := u.url.Hostname()
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return URI{&url.URL{Scheme: "ssh", User: u.url.User, Host: host}, "ssh"}
}

// name returns the URI as the daemon itself knows it.
func (u URI) name() string { return "qemu://" + u.url.Path }

// file returns a parameter that names a file here. It may start with $VARIABLE, such as a secret's.
func (u URI) file(parameter string) string {
	value := u.url.Query().Get(parameter)
	if !strings.HasPrefix(value, "$") {
		return value
	}
	return os.Expand(value, func(name string) string {
		if set := os.Getenv(name); set != "" {
			return set
		}
		return "$" + name
	})
}
