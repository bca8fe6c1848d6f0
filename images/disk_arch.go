package images

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// The partition types that matter here. An MBR's are two hexadecimal digits.
var (
	prepTypes = []string{"9e1a2d38-c612-4316-aa26-8b49521e5a8b", "41"}
	efiTypes  = []string{"c12a7328-f81f-11d2-ba4b-00a0c93ec93b", "ef"}
	// rootTypes is from the Discoverable Partitions Specification.
	rootTypes = map[string]string{
		"4f68bce3-e8cd-4db1-96e7-fbcaf984b709": "x86_64",
		"b921b045-1df0-41c3-af44-4c6f280d3fae": "aarch64",
		"5eead9a9-fe09-4a1e-a1d7-520d00531306": "s390x",
		"c31c45e6-3f39-412e-80fb-4809c4980599": "ppc64le",
	}
	// efiLoaders holds the names of the default loaders, as a FAT folder stores them.
	efiLoaders = map[string]string{"BOOTX64 EFI": "x86_64", "BOOTAA64EFI": "aarch64"}
)

// diskArch tells a disk's architecture by its boot loader and its root partition's type. An empty
// PReP or BIOS partition says nothing: some images have both on every architecture. A wrong guess
// would refuse a good image, so with no sign, or with signs that disagree, it returns "".
func diskArch(disk io.ReaderAt) string {
	var signs []string
	first := readAt(disk, 0, sectorBytes)
	if bytes.HasPrefix(first, []byte("zIPL")) {
		signs = append(signs, "s390x")
	}
	if bytes.Contains(first, []byte("GRUB \x00")) {
		signs = append(signs, "x86_64")
	}
	for _, p := range partitionsOf(disk, first) {
		switch {
		case rootTypes[p.kind] != "":
			signs = append(signs, rootTypes[p.kind])
		case slices.Contains(prepTypes, p.kind) && string(readAt(disk, p.offset, 4)) == "\x7fELF":
			signs = append(signs, "ppc64le")
		case slices.Contains(efiTypes, p.kind):
			start := readAt(disk, p.offset, 4<<20)
			for name, arch := range efiLoaders {
				if bytes.Contains(start, []byte(name)) {
					signs = append(signs, arch)
				}
			}
		}
	}
	if signs = slices.Compact(signs); len(signs) != 1 {
		return ""
	}
	return signs[0]
}

type partition struct {
	kind   string
	offset int64
}

func partitionsOf(disk io.ReaderAt, first []byte) []partition {
	le := binary.LittleEndian
	var found []partition
	if header := readAt(disk, sectorBytes, sectorBytes); bytes.HasPrefix(header, []byte("EFI PART")) {
		const entryBytes, mostEntries = 128, 128
		table := readAt(disk, int64(le.Uint64(header[72:]))*sectorBytes, int(min(le.Uint32(header[80:]), mostEntries))*entryBytes)
		for entry := range slices.Chunk(table, entryBytes) {
			kind := fmt.Sprintf("%08x-%04x-%04x-%x-%x", le.Uint32(entry), le.Uint16(entry[4:]), le.Uint16(entry[6:]), entry[8:10], entry[10:16])
			found = append(found, partition{kind, int64(le.Uint64(entry[32:])) * sectorBytes})
		}
	} else if bytes.HasSuffix(first, []byte("\x55\xaa")) {
		for entry := range slices.Chunk(first[446:510], 16) {
			found = append(found, partition{fmt.Sprintf("%02x", entry[4]), int64(le.Uint32(entry[8:])) * sectorBytes})
		}
	}
	return found
}
