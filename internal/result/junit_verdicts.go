package result

import (
	"hash/maphash"
	"io"
	"slices"
)

// A mark is the hash of a test's identity, with these flags in its lowest bits.
const (
	markPassed = 1 << iota
	markFailed
	markVisited
	markFlags = markPassed | markFailed | markVisited
)

// verdicts holds one sorted mark per test. A test's cases may lie anywhere in a file,
// and at eight bytes each, millions of tests fit where their names would not.
type verdicts struct {
	seed  maphash.Seed
	marks []uint64
}

func tally(file io.Reader) (*verdicts, error) {
	table := &verdicts{seed: maphash.MakeSeed()}
	var blocks [][]uint64
	var block []uint64
	err := readCases(file, false, func(test Test) bool {
		if len(block) == 1<<16 {
			blocks, block = append(blocks, block), make([]uint64, 0, 1<<16)
		}
		block = append(block, table.identity(test)|flagsOf(test.Status))
		return true
	})
	if err != nil {
		return nil, err
	}
	marks := slices.Concat(append(blocks, block)...)
	slices.Sort(marks)
	table.marks = marks[:0]
	for _, mark := range marks {
		if last := len(table.marks) - 1; last >= 0 && table.marks[last]&^markFlags == mark&^markFlags {
			table.marks[last] |= mark
		} else {
			table.marks = append(table.marks, mark)
		}
	}
	return table, nil
}

func (v *verdicts) identity(test Test) uint64 {
	return maphash.Comparable(v.seed, [3]string{test.Suite, test.Class, test.Name}) &^ markFlags
}

var statusOfFlags = [...]Status{0: Skipped, markPassed: Passed, markFailed: Failed, markPassed | markFailed: Flaky}

func flagsOf(status Status) uint64 { return uint64(slices.Index(statusOfFlags[:], status)) }

func statusOf(mark uint64) Status { return statusOfFlags[mark&(markPassed|markFailed)] }

func (v *verdicts) count() (tests Tests) {
	for _, mark := range v.marks {
		tests.Add(statusOf(mark))
	}
	return tests
}

// replay reads the file again, and visits each test at the first case that explains its status.
func (v *verdicts) replay(file io.ReadSeeker, visit func(Test) bool) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return readCases(file, true, func(test Test) bool {
		identity := v.identity(test)
		at, _ := slices.BinarySearch(v.marks, identity)
		if at == len(v.marks) || v.marks[at]&^markFlags != identity || v.marks[at]&markVisited != 0 {
			return true
		}
		status := statusOf(v.marks[at])
		if test.Status != status && test.Status != Failed {
			return true
		}
		v.marks[at] |= markVisited
		test.Status, test.Message = status, Plain(test.Message)
		test.Suite, test.Class, test.Name = Plain(test.Suite), Plain(test.Class), Plain(test.Name)
		return visit(test)
	})
}
