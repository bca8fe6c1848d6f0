package daemon

import (
	"errors"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// State is what a domain is doing.
type State int

// The states of a domain.
const (
	Off State = iota
	Running
	// Halted is a domain whose process exists but does not run it: paused or crashed.
	Halted
	// HaltedOnDisk is a domain that was paused because a write failed, as on a full disk.
	HaltedOnDisk
)

// Domains returns the names of all domains.
func (c *Conn) Domains() ([]string, error) {
	domains, _, err := c.client.ConnectListAllDomains(1, 0)
	var names []string
	for _, domain := range domains {
		names = append(names, domain.Name)
	}
	return names, c.wrap(err, "list domains")
}

func (c *Conn) onDomain(doing, name string, do func(libvirt.Domain) error) error {
	domain, err := c.client.DomainLookupByName(name)
	if err == nil {
		err = do(domain)
	}
	return c.wrap(err, "%s domain %s", doing, name)
}

// Define makes or replaces a persistent domain.
func (c *Conn) Define(domain *libvirtxml.Domain) error {
	text, err := domain.Marshal()
	if err != nil {
		return err
	}
	_, err = c.client.DomainDefineXMLFlags(text, 0)
	return c.wrap(err, "define domain %s", domain.Name)
}

// Definition returns a domain's XML, with all that the daemon filled in.
func (c *Conn) Definition(name string) (text string, err error) {
	err = c.onDomain("read", name, func(domain libvirt.Domain) (err error) {
		text, err = c.client.DomainGetXMLDesc(domain, libvirt.DomainXMLInactive)
		return err
	})
	return text, err
}

// Metadata returns the element that a domain keeps under an XML namespace.
func (c *Conn) Metadata(name, namespace string) (text string, err error) {
	err = c.onDomain("read", name, func(domain libvirt.Domain) (err error) {
		text, err = c.client.DomainGetMetadata(domain, int32(libvirt.DomainMetadataElement), libvirt.OptString{namespace}, libvirt.DomainAffectCurrent)
		return err
	})
	return text, err
}

// State returns what a domain is doing.
func (c *Conn) State(name string) (state State, err error) {
	err = c.onDomain("read the state of", name, func(domain libvirt.Domain) error {
		code, reason, err := c.client.DomainGetState(domain, 0)
		paused := libvirt.DomainState(code) == libvirt.DomainPaused
		switch why := libvirt.DomainPausedReason(reason); {
		case libvirt.DomainState(code) == libvirt.DomainShutoff:
			state = Off
		case paused && why == libvirt.DomainPausedIoerror:
			state = HaltedOnDisk
		case paused && why != libvirt.DomainPausedStartingUp && why != libvirt.DomainPausedShuttingDown, libvirt.DomainState(code) == libvirt.DomainCrashed:
			state = Halted
		default:
			state = Running
		}
		return err
	})
	return state, err
}

// Start boots a domain, unless it has a process already.
func (c *Conn) Start(name string) error {
	return c.onDomain("start", name, func(domain libvirt.Domain) error {
		err := c.client.DomainCreate(domain)
		if active, _ := c.client.DomainIsActive(domain); active == 1 {
			return unlessInvalid(err)
		}
		return err
	})
}

// Shutdown presses a domain's power button.
func (c *Conn) Shutdown(name string) error {
	return c.onDomain("shut down", name, func(domain libvirt.Domain) error { return unlessInvalid(c.client.DomainShutdown(domain)) })
}

// Kill ends a domain's process.
func (c *Conn) Kill(name string) error {
	return c.onDomain("stop", name, func(domain libvirt.Domain) error { return unlessInvalid(c.client.DomainDestroy(domain)) })
}

// RemoveDomain undefines a domain and ends its process, in that order so that nothing can start it in between.
func (c *Conn) RemoveDomain(name string) error {
	err := c.onDomain("undefine", name, func(domain libvirt.Domain) error {
		return unlessInvalid(c.client.DomainUndefineFlags(domain, libvirt.DomainUndefineNvram|libvirt.DomainUndefineManagedSave|libvirt.DomainUndefineSnapshotsMetadata))
	})
	return errors.Join(unlessAbsent(err), unlessAbsent(c.Kill(name)))
}

// Save writes a domain's memory to a file on the host, and stops it.
func (c *Conn) Save(name, path string) error {
	return c.onDomain("save", name, func(domain libvirt.Domain) error { return c.client.DomainSave(domain, path) })
}

// Restore starts the domain that a saved file describes.
func (c *Conn) Restore(path string) error {
	return c.wrap(c.client.DomainRestore(path), "restore %s", path)
}

// Monitor runs a command of QEMU's human monitor.
func (c *Conn) Monitor(name, command string) (said string, err error) {
	const human = 1
	err = c.onDomain("command", name, func(domain libvirt.Domain) (err error) {
		said, err = c.client.QEMUDomainMonitorCommand(domain, command, human)
		return err
	})
	return said, err
}

// Supports returns nil if the host can run this kind of guest. The kind is "kvm" or "qemu".
func (c *Conn) Supports(kind, arch, machine string) error {
	_, err := c.client.ConnectGetDomainCapabilities(nil, libvirt.OptString{arch}, libvirt.OptString{machine}, libvirt.OptString{kind}, 0)
	return c.wrap(err, "look for an emulator")
}

// Versions returns those of libvirt and QEMU.
func (c *Conn) Versions() ([2]uint64, error) {
	library, err := c.client.ConnectGetLibVersion()
	if err != nil {
		return [2]uint64{}, c.wrap(err, "read libvirt's version")
	}
	// A host with emulators for other architectures alone has no answer.
	emulator, _ := c.client.ConnectGetVersion()
	return [2]uint64{library, emulator}, nil
}

// Memory returns the host's memory, and that of each running domain, in bytes.
func (c *Conn) Memory() (total int64, byDomain map[string]int64, err error) {
	_, kibibytes, _, _, _, _, _, _, err := c.client.NodeGetInfo()
	if err != nil {
		return 0, nil, c.wrap(err, "read the host's memory")
	}
	domains, _, err := c.client.ConnectListAllDomains(1, libvirt.ConnectListDomainsActive)
	byDomain = map[string]int64{}
	for _, domain := range domains {
		// A domain that has gone since takes no memory.
		if _, most, _, _, _, err := c.client.DomainGetInfo(domain); err == nil {
			byDomain[domain.Name] = int64(most) << 10
		}
	}
	return int64(kibibytes) << 10, byDomain, c.wrap(err, "list domains")
}
