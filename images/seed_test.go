package images

import (
	"encoding/binary"
	"maps"
	"strings"
	"testing"
)

// readISO follows the volume descriptor to the root folder, as ECMA-119 says.
func readISO(t *testing.T, volume []byte) (label string, files map[string]string) {
	t.Helper()
	le, descriptor := binary.LittleEndian, volume[16*2048:]
	if string(descriptor[:7]) != "\x01CD001\x01" || int(le.Uint32(descriptor[80:]))*2048 != len(volume) {
		t.Fatal("not an ISO 9660 volume of this size")
	}
	content := func(entry []byte) []byte { return volume[le.Uint32(entry[2:])*2048:][:le.Uint32(entry[10:])] }
	files = map[string]string{}
	for entry := content(descriptor[156:]); entry[0] != 0; entry = entry[entry[0]:] {
		if entry[25]&2 == 0 {
			files[strings.TrimSuffix(string(entry[33:][:entry[32]]), ".;1")] = string(content(entry))
		}
	}
	return strings.TrimSpace(string(descriptor[40:72])), files
}

func TestSeedHoldsItsFilesAtAnySize(t *testing.T) {
	for _, size := range []int{0, 1, 2047, 2048, 2049, 1 << 20} {
		user := strings.Repeat("u", size)
		label, got := readISO(t, Seed{MetaData: []byte("instance-id: a"), UserData: []byte(user), VendorData: []byte("v")}.ISO())
		if want := map[string]string{"meta-data": "instance-id: a", "user-data": user, "vendor-data": "v"}; label != "cidata" || !maps.Equal(got, want) {
			t.Errorf("with %d bytes: label %q, %d files", size, label, len(got))
		}
	}
}
