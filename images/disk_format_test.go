package images

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"
)

// Partition types as a GPT stores them.
const (
	storedPrep    = "382d1a9e12c61643aa268b49521e5a8b"
	storedEFI     = "28732ac11ff8d211ba4b00a0c93ec93b"
	storedArmRoot = "45b021b9f01dc341af444c6f280d3fae"
)

// gptDisk takes a stored type and a content for each partition.
func gptDisk(bootSector string, partitions ...string) []byte {
	disk := rawDisk(bootSector)
	copy(disk[512:], "EFI PART")
	disk[512+72], disk[512+80] = 2, 128
	for i := range len(partitions) / 2 {
		entry, sector := disk[1024+128*i:], 64+8*i
		_, _ = hex.Decode(entry, []byte(partitions[2*i]))
		entry[32] = byte(sector)
		copy(disk[sector*512:], partitions[2*i+1])
	}
	return disk
}

func TestDiskArchIsToldOnlyBySignsThatAgree(t *testing.T) {
	mbr := rawDisk("")
	mbr[446+4], mbr[446+8] = 0x41, 8
	copy(mbr[510:], "\x55\xaa")
	copy(mbr[8*512:], "\x7fELF")
	for name, test := range map[string]struct {
		disk []byte
		want string
	}{
		"no table":              {rawDisk(""), ""},
		"zipl":                  {gptDisk("zIPL"), "s390x"},
		"GRUB in PReP":          {gptDisk("", storedPrep, "\x7fELF"), "ppc64le"},
		"PReP in an MBR":        {mbr, "ppc64le"},
		"an empty PReP":         {gptDisk("..GRUB \x00Geom", storedPrep, "", storedEFI, "BOOTX64 EFI"), "x86_64"},
		"an Arm loader":         {gptDisk("", storedEFI, "..BOOTAA64EFI"), "aarch64"},
		"an Arm root":           {gptDisk("", storedArmRoot, ""), "aarch64"},
		"loaders for two kinds": {gptDisk("", storedEFI, "BOOTAA64EFI BOOTX64 EFI"), ""},
	} {
		if got := diskArch(bytes.NewReader(test.disk)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// tinyQcow2 has clusters of 512 bytes: the header, two tables, and the first sector of a 1 GiB disk.
func tinyQcow2() []byte {
	file, be := make([]byte, 4*512), binary.BigEndian
	copy(file, "QFI\xfb\x00\x00\x00\x03")
	be.PutUint32(file[20:], 9)
	be.PutUint64(file[24:], 1<<30)
	be.PutUint32(file[36:], 1)
	be.PutUint64(file[40:], 512)
	be.PutUint64(file[512:], 1<<63|1024)
	be.PutUint64(file[1024:], 1<<63|1536)
	copy(file[1536:], "zIPL")
	return file
}

func TestQcow2IsReadThroughItsTables(t *testing.T) {
	image, err := inspectDisk("disk", diskFile(t, tinyQcow2()))
	if err != nil || image.DiskFormat != "qcow2" || image.DiskBytes != 1<<30 || image.Arch != "s390x" {
		t.Errorf("got %+v: %v", image, err)
	}
}

func TestQcow2ThatIsNotWholeIsRefused(t *testing.T) {
	for _, test := range []struct {
		offset int
		value  byte
		want   string
	}{
		{7, 1, "version 1"}, {15, 200, "another file"}, {79, 4, "another file"}, {35, 2, "encrypted"},
		{79, 2, "damaged"}, {23, 40, "damaged"}, {44, 1, "cut short"},
	} {
		file := tinyQcow2()
		file[test.offset] = test.value
		if _, err := inspectDisk("disk", diskFile(t, file)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("byte %d: want %q: %v", test.offset, test.want, err)
		}
	}
}

func TestDamagedDisksNeverPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		file, table := tinyQcow2(), gptDisk("", storedPrep, "\x7fELF")
		for range 6 {
			file[[]int{20, 512, 1024}[random.IntN(3)]+random.IntN(28)] = byte(random.Uint32())
			table[[]int{512 + 72, 1024 + 32}[random.IntN(2)]+random.IntN(12)] = byte(random.Uint32())
		}
		if disk, err := openQcow2(bytes.NewReader(file), file[:512], int64(len(file))); err == nil {
			diskArch(disk)
		}
		diskArch(bytes.NewReader(table))
	}
}
