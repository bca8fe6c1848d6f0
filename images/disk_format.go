package images

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"

	"github.com/klauspost/compress/flate"
)

const sectorBytes = 512

// otherFormats would be taken for raw disks, and then never boot.
var otherFormats = []struct {
	offset      int
	magic, what string
}{
	{0, "KDMV", "a VMDK disk: convert it with `qemu-img convert -O qcow2`"},
	{0, "vhdxfile", "a VHDX disk: convert it with `qemu-img convert -O qcow2`"},
	{0, "conectix", "a VHD disk: convert it with `qemu-img convert -O qcow2`"},
	{64, "\x7f\x10\xda\xbe", "a VDI disk: convert it with `qemu-img convert -O qcow2`"},
	{257, "ustar", "a tar archive: take the disk out of it"},
	{0, "PK\x03\x04", "a zip archive: take the disk out of it"},
	{0, "BZh", "compressed with bzip2: use gzip, xz or zstd"},
	{0, "\x1f\x8b\x08", "compressed twice"},
	{0, "version https://git-lfs", "a Git LFS pointer: run `git lfs pull`"},
}

// inspectDisk describes an uncompressed disk, and refuses what is not one.
func inspectDisk(name, path string) (Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return Image{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Image{}, err
	}
	image := Image{Name: name, Disk: File{Path: path}, DiskFormat: "raw", DiskBytes: info.Size()}
	head := readAt(file, 0, sectorBytes)
	for _, other := range otherFormats {
		if bytes.HasPrefix(head[other.offset:], []byte(other.magic)) {
			return Image{}, badDisk("it is %s", other.what)
		}
	}
	var content io.ReaderAt = file
	if bytes.HasPrefix(head, []byte("QFI\xfb")) {
		disk, err := openQcow2(file, head, info.Size())
		if err != nil {
			return Image{}, err
		}
		content, image.DiskFormat, image.DiskBytes = disk, "qcow2", disk.size
	} else if info.Size() == 0 || info.Size()%sectorBytes != 0 {
		return Image{}, badDisk("it is neither qcow2 nor a raw disk: its %d bytes are no whole number of sectors", info.Size())
	}
	image.Arch = diskArch(content)
	return image, nil
}

// qcow2 reads what a guest would see of a qcow2 file.
type qcow2 struct {
	file        io.ReaderAt
	size        int64
	clusterBits int
	tableOffset int64
	tableLength int64
	// entryBytes is 16 with subclusters, and otherwise 8.
	entryBytes int64
	zstd       bool
}

const (
	qcow2Corrupt      = 1 << 1
	qcow2ExternalData = 1 << 2
	qcow2OtherCodec   = 1 << 3
	qcow2Subclusters  = 1 << 4

	qcow2OffsetMask = 0x00ff_ffff_ffff_fe00
	qcow2Compressed = 1 << 62
	qcow2Zeros      = 1
)

func openQcow2(file io.ReaderAt, head []byte, fileBytes int64) (*qcow2, error) {
	be := binary.BigEndian
	q := &qcow2{
		file: file, clusterBits: int(be.Uint32(head[20:])), size: int64(be.Uint64(head[24:])),
		tableLength: int64(be.Uint32(head[36:])), tableOffset: int64(be.Uint64(head[40:])), entryBytes: 8,
	}
	version, features := be.Uint32(head[4:]), uint64(0)
	if version == 3 {
		features = be.Uint64(head[72:])
	}
	switch {
	case version != 2 && version != 3:
		return nil, badDisk("it is qcow version %d: convert it with `qemu-img convert -O qcow2`", version)
	// Such a disk is not whole, and would let a guest read the file that it names on the host.
	case be.Uint64(head[8:]) != 0 || features&qcow2ExternalData != 0:
		return nil, badDisk("it depends on another file: make it whole with `qemu-img convert -O qcow2`")
	case be.Uint32(head[32:]) != 0:
		return nil, badDisk("it is encrypted")
	case features&qcow2Corrupt != 0, q.clusterBits < 9, q.clusterBits > 21, q.size <= 0,
		q.tableOffset <= 0, q.tableOffset > fileBytes-8*q.tableLength:
		return nil, badDisk("it is a qcow2 file that is cut short or damaged")
	}
	if features&qcow2Subclusters != 0 {
		q.entryBytes = 16
	}
	q.zstd = features&qcow2OtherCodec != 0
	return q, nil
}

// ReadAt gives zeros for all that it cannot read: it only serves to guess the architecture.
func (q *qcow2) ReadAt(into []byte, offset int64) (int, error) {
	for done := 0; done < len(into) && offset >= 0; {
		n := copy(into[done:], q.cluster(offset >> q.clusterBits)[offset&(1<<q.clusterBits-1):])
		done, offset = done+n, offset+int64(n)
	}
	return len(into), nil
}

func (q *qcow2) cluster(index int64) []byte {
	size := 1 << q.clusterBits
	word := func(offset int64) int64 { return int64(binary.BigEndian.Uint64(readAt(q.file, offset, 8))) }
	perTable, entry := int64(size)/q.entryBytes, int64(0)
	if index/perTable < q.tableLength {
		if table := word(q.tableOffset+index/perTable*8) & qcow2OffsetMask; table != 0 {
			entry = word(table + index%perTable*q.entryBytes)
		}
	}
	data := make([]byte, size)
	switch {
	case entry&qcow2Compressed != 0:
		offsetBits := 62 - (q.clusterBits - 8)
		packed := io.NewSectionReader(q.file, entry&(1<<offsetBits-1), 2*int64(size))
		var plain io.ReadCloser
		if !q.zstd {
			plain = flate.NewReader(packed)
		} else if plain, _ = openZstd(packed); plain == nil {
			break
		}
		_, _ = io.ReadFull(plain, data)
		plain.Close()
	case entry&qcow2Zeros == 0 && entry&qcow2OffsetMask != 0:
		_, _ = q.file.ReadAt(data, entry&qcow2OffsetMask)
	}
	return data
}
