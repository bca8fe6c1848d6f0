package libvirt

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"orchestrator/providers"
)

func TestExamineNamesWhatEachURILacks(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for _, test := range []struct{ uri, need, fix string }{
		{"qemu:///session", "s390x guests", "qemu-system-misc"},
		{"qemu:///session", "disks", "qemu-utils"},
		{"qemu+unix:///session?socket=" + t.TempDir() + "/absent", "daemon", "start the daemon"},
		{"qemu+ssh://127.0.0.1/system", "daemon", "openssh-client"},
	} {
		needs, err := new(provider).Examine(t.Context(), providers.Options{"uri": json.RawMessage(strconv.Quote(test.uri))})
		if err != nil || !slices.ContainsFunc(needs, func(n providers.Need) bool { return n.Name == test.need && strings.Contains(n.Fix, test.fix) }) {
			t.Errorf("%s: got %+v, %v", test.uri, needs, err)
		}
		local := slices.ContainsFunc(needs, func(n providers.Need) bool { return n.Name == "disks" })
		if local == strings.Contains(test.uri, "ssh") {
			t.Errorf("%s: only a daemon on this machine needs QEMU here: %+v", test.uri, needs)
		}
	}
}
