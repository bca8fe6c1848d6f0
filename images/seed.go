package images

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Seed is what cloud-init's NoCloud source reads. NetworkConfig and VendorData are left out if empty.
// VendorData is the place for a provider's own cloud-config, such as keys, beside the user's UserData.
type Seed struct {
	MetaData, NetworkConfig, UserData, VendorData []byte
}

// The layout of the ISO, in blocks. The first sixteen are unused.
const (
	isoBlockBytes = 2048

	isoPrimary     = 16
	isoTerminator  = 17
	isoLittleTable = 18
	isoBigTable    = 19
	isoRoot        = 20
	isoFirstFile   = 21
)

// ISO returns an ISO 9660 volume labelled "cidata", to attach as a read-only raw disk on any bus.
// The same seed gives the same bytes.
func (s Seed) ISO() []byte {
	root := slices.Concat(isoEntry("\x00", isoRoot, isoBlockBytes, true), isoEntry("\x01", isoRoot, isoBlockBytes, true))
	volume := make([]byte, isoFirstFile*isoBlockBytes)
	for _, file := range []struct {
		name     string
		content  []byte
		required bool
	}{
		{"meta-data", s.MetaData, true},
		{"network-config", s.NetworkConfig, false},
		{"user-data", s.UserData, true},
		{"vendor-data", s.VendorData, false},
	} {
		if file.required || len(file.content) > 0 {
			// Readers drop the version, and take the lower case and the hyphen as they are.
			root = append(root, isoEntry(file.name+".;1", len(volume)/isoBlockBytes, len(file.content), false)...)
			volume = append(append(volume, file.content...), make([]byte, -len(file.content)&(isoBlockBytes-1))...)
		}
	}
	// Readers that probe a volume look past its last file.
	volume = append(volume, make([]byte, 16*isoBlockBytes)...)

	block := func(number int) []byte { return volume[number*isoBlockBytes:][:isoBlockBytes] }
	describeVolume(block(isoPrimary), len(volume)/isoBlockBytes)
	copy(block(isoTerminator), "\xffCD001\x01")
	copy(block(isoLittleTable), []byte{1, 0, isoRoot, 0, 0, 0, 1, 0})
	copy(block(isoBigTable), []byte{1, 0, 0, 0, 0, isoRoot, 0, 1})
	copy(block(isoRoot), root)
	return volume
}

// describeVolume writes the primary volume descriptor of ECMA-119, section 8.4.
func describeVolume(block []byte, blocks int) {
	const pathTableBytes = 10
	copy(block, "\x01CD001\x01")
	copy(block[8:], bytes.Repeat([]byte(" "), 64))
	copy(block[40:], "cidata")
	copy(block[80:], bothEndian32(blocks))
	copy(block[120:], slices.Concat(bothEndian16(1), bothEndian16(1), bothEndian16(isoBlockBytes), bothEndian32(pathTableBytes)))
	binary.LittleEndian.PutUint32(block[140:], isoLittleTable)
	binary.BigEndian.PutUint32(block[148:], isoBigTable)
	copy(block[156:], isoEntry("\x00", isoRoot, isoBlockBytes, true))
	copy(block[190:], bytes.Repeat([]byte(" "), 623))
	copy(block[813:], bytes.Repeat([]byte("0000000000000000\x00"), 4))
	block[881] = 1
}

// isoEntry returns a directory record, dated 1 January 2000.
func isoEntry(name string, block, size int, folder bool) []byte {
	var flags byte
	if folder {
		flags = 2
	}
	entry := slices.Concat([]byte{0, 0}, bothEndian32(block), bothEndian32(size), []byte{100, 1, 1, 0, 0, 0, 0, flags, 0, 0},
		bothEndian16(1), []byte{byte(len(name))}, []byte(name))
	entry = append(entry, make([]byte, len(entry)%2)...)
	entry[0] = byte(len(entry))
	return entry
}

func bothEndian16(n int) []byte {
	return binary.BigEndian.AppendUint16(binary.LittleEndian.AppendUint16(nil, uint16(n)), uint16(n))
}

func bothEndian32(n int) []byte {
	return binary.BigEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(n)), uint32(n))
}
