package result

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Flaky is the status of a test that both failed and passed. Nothing but a test has it.
const Flaky Status = "flaky"

// Test is the cases of one JUnit file that share a suite, a class and a name.
type Test struct {
	// File is the path of the JUnit file, below the folder that was read.
	File               string
	Suite, Class, Name string
	// Status is Passed, Failed, Flaky or Skipped.
	Status  Status
	Seconds float64
	// Message says why the test failed or was skipped. A long one is cut.
	Message string
}

// Title names the test for people, and in the history.
func (t Test) Title() string {
	switch {
	case t.Name == "" && t.Class == "":
		return t.Suite
	case t.Class == "" || strings.HasPrefix(t.Name, t.Class):
		return t.Name
	}
	return strings.TrimSpace(t.Class + " " + t.Name)
}

// Add counts one test.
func (t *Tests) Add(status Status) {
	switch status {
	case Passed:
		t.Passed++
	case Failed:
		t.Failed++
	case Flaky:
		t.Flaky++
	default:
		t.Skipped++
	}
}

const namedFailures = 5

// CountJUnit counts the tests of every junit*.xml below dir, and names the first few that failed.
// The error names each file that could not be read; such a file adds nothing to the counts.
func CountJUnit(dir string) (tests Tests, failed []string, err error) {
	err = eachJUnitFile(dir, func(_ string, file io.ReadSeeker) error {
		table, err := tally(file)
		if err != nil {
			return err
		}
		counts := table.count()
		tests = tests.Plus(counts)
		want := min(namedFailures, len(failed)+counts.Failed)
		if len(failed) == want {
			return nil
		}
		return table.replay(file, func(test Test) bool {
			if test.Status == Failed {
				failed = append(failed, test.Title())
			}
			return len(failed) < want
		})
	})
	return tests, failed, err
}

// ReadJUnit visits each test that CountJUnit counts, once, and returns the same error.
func ReadJUnit(dir string, visit func(Test)) error {
	return eachJUnitFile(dir, func(name string, file io.ReadSeeker) error {
		table, err := tally(file)
		if err != nil {
			return err
		}
		return table.replay(file, func(test Test) bool {
			test.File = name
			visit(test)
			return true
		})
	})
}

func eachJUnitFile(dir string, read func(name string, file io.ReadSeeker) error) error {
	// Through a root, no link leads out of the folder.
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("look for JUnit files: %w", err)
	}
	defer root.Close()
	var problems []error
	var walk func(folder string)
	walk = func(folder string) {
		entries, err := os.ReadDir(path.Join(dir, folder))
		if err != nil {
			problems = append(problems, fmt.Errorf("look for JUnit files: %w", err))
		}
		for _, entry := range entries {
			name := path.Join(folder, entry.Name())
			if entry.IsDir() {
				walk(name)
			} else if isJUnit(name) {
				if err := readJUnitFile(root, name, read); err != nil {
					problems = append(problems, fmt.Errorf("unreadable JUnit file %s: %w", Plain(name), err))
				}
			}
		}
	}
	walk(".")
	return errors.Join(problems...)
}

func isJUnit(name string) bool {
	return strings.HasPrefix(path.Base(name), "junit") && strings.HasSuffix(name, ".xml")
}

func readJUnitFile(root *os.Root, name string, read func(string, io.ReadSeeker) error) error {
	info, err := root.Stat(name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	if target, err := root.Readlink(name); err == nil && isJUnit(target) {
		return nil // It is counted under its own name.
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(name, file)
}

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
