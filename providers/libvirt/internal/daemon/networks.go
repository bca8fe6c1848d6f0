package daemon

import (
	"encoding/hex"
	"errors"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// Networks returns the definitions of all networks.
func (c *Conn) Networks() ([]libvirtxml.Network, error) {
	networks, _, err := c.client.ConnectListAllNetworks(1, 0)
	if hasCode(err, libvirt.ErrNoSupport) {
		return nil, nil
	} else if err != nil {
		return nil, c.wrap(err, "list networks")
	}
	var all []libvirtxml.Network
	for _, network := range networks {
		text, err := c.client.NetworkGetXMLDesc(network, 0)
		if hasCode(err, libvirt.ErrNoNetwork) {
			continue
		} else if err != nil {
			return nil, c.wrap(err, "read network %s", network.Name)
		}
		var definition libvirtxml.Network
		if err := definition.Unmarshal(text); err != nil {
			return nil, err
		}
		all = append(all, definition)
	}
	return all, nil
}

// Networks are found by UUID, because another cluster may have taken the name since.
func (c *Conn) onNetwork(doing string, definition *libvirtxml.Network, do func(libvirt.Network) error) error {
	id, err := parseUUID(definition.UUID)
	if err != nil {
		return err
	}
	return c.wrap(do(libvirt.Network{Name: definition.Name, UUID: id}), "%s network %s", doing, definition.Name)
}

// DefineNetwork makes a network. It fails if another UUID has the name, or another name the UUID.
func (c *Conn) DefineNetwork(definition *libvirtxml.Network) error {
	text, err := definition.Marshal()
	if err != nil {
		return err
	}
	_, err = c.client.NetworkDefineXML(text)
	return c.wrap(err, "define network %s", definition.Name)
}

// StartNetwork starts a network, unless it runs.
func (c *Conn) StartNetwork(definition *libvirtxml.Network) error {
	return c.onNetwork("start", definition, func(network libvirt.Network) error { return unlessInvalid(c.client.NetworkCreate(network)) })
}

// RemoveNetwork stops and undefines a network.
func (c *Conn) RemoveNetwork(definition *libvirtxml.Network) error {
	return unlessAbsent(c.onNetwork("remove", definition, func(network libvirt.Network) error {
		if err := unlessInvalid(c.client.NetworkDestroy(network)); err != nil {
			return err
		}
		return c.client.NetworkUndefine(network)
	}))
}

// RemoveDNSHost takes an address out of a network's names, now and after a restart.
func (c *Conn) RemoveDNSHost(definition *libvirtxml.Network, host libvirtxml.NetworkDNSHost) error {
	text, err := host.Marshal()
	if err != nil {
		return err
	}
	return c.onNetwork("update", definition, func(network libvirt.Network) error {
		return c.client.NetworkUpdateCompat(network, libvirt.NetworkUpdateCommandDelete, libvirt.NetworkSectionDNSHost, -1, text,
			libvirt.NetworkUpdateAffectLive|libvirt.NetworkUpdateAffectConfig)
	})
}

func parseUUID(text string) (id libvirt.UUID, err error) {
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err != nil || copy(id[:], raw) != len(id) {
		return id, errors.New("bad UUID " + text)
	}
	return id, nil
}
