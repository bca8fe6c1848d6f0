package result

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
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

// Title names the test on one line, for people and in the history.
func (t Test) Title() string {
	title := t.Name
	if !strings.HasPrefix(t.Name, t.Class) {
		title = t.Class + " " + t.Name
	}
	return Clip(cmp.Or(OneLine(title), OneLine(t.Suite), "(no name)"), 1000)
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

// ReadJUnit visits each test that CountJUnit counts, once, until visit returns false.
func ReadJUnit(dir string, visit func(Test) bool) error {
	more := true
	return eachJUnitFile(dir, func(name string, file io.ReadSeeker) error {
		if !more {
			return nil
		}
		table, err := tally(file)
		if err != nil {
			return err
		}
		return table.replay(file, func(test Test) bool {
			test.File = name
			more = visit(test)
			return more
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
