//go:build integration

package terminal

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"orchestrator/internal/clitest"
)

// terminal is a tmux server of the test's own, with one apply in it.
type terminal struct {
	*testing.T
	dir string
}

func start(t *testing.T, columns, rows int, env ...string) terminal {
	// A socket's path must be short.
	dir, err := os.MkdirTemp("", "tmux")
	if err != nil {
		t.Fatal(err)
	}
	term := terminal{t, dir}
	args := []string{"new-session", "-d", "-x", fmt.Sprint(columns), "-y", fmt.Sprint(rows), "env", "NO_COLOR=", "OPEN=" + filepath.Join(dir, "open")}
	args = append(append(args, env...), clitest.Isolated(dir)...)
	term.tmux(append(args, "sh", "-c", `echo before; orchestrator apply testdata; echo "exit $?"; read -r _`)...)
	t.Cleanup(func() {
		defer os.RemoveAll(dir)
		defer term.tmux("kill-server")
		term.finish()
	})
	return term
}

func (t terminal) tmux(args ...string) string {
	t.Helper()
	output, err := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(t.dir, "socket")}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("tmux %q: %v: %s", args, err, output)
	}
	return string(output)
}

// await returns the screen and its scrollback, a row a line, once they match.
func (t terminal) await(pattern string) string {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		screen := t.tmux("capture-pane", "-p", "-S", "-")
		if regexp.MustCompile("(?m)" + pattern).MatchString(screen) {
			return screen
		}
		if time.Now().After(deadline) {
			t.Fatalf("nothing matches %s in:\n%s", pattern, screen)
		}
	}
}

// finish opens the gates, and returns all that was printed, with wrapped rows joined.
func (t terminal) finish() string {
	t.Helper()
	if err := os.WriteFile(filepath.Join(t.dir, "open"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.await(`^exit \d`)
	return t.tmux("capture-pane", "-p", "-J", "-S", "-")
}

// checkEnd demands that the view has left nothing behind, and has erased nothing but itself.
func (t terminal) checkEnd() {
	t.Helper()
	all := t.finish()
	t.Log("\n" + all)
	for pattern, want := range map[string]int{
		`^before`: 1, `^run \S+: 8 jobs`: 1, `running|waiting|more`: 0, `^\S+-v\d passed +\d`: 7, `^\S+-v3 failed +\d`: 1,
		`\| last words`: 1, `run it again: orchestrator apply testdata --job \S+-v3`: 1, `^exit 1`: 1,
	} {
		if got := len(regexp.MustCompile("(?m)"+pattern).FindAllString(all, -1)); got != want {
			t.Errorf("%s is there %d times, want %d", pattern, got, want)
		}
	}
	if title := t.tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "hijacked") {
		t.Error("a check's output set the terminal's title")
	}
}

func (t terminal) colored() bool {
	return strings.Contains(t.tmux("capture-pane", "-p", "-e", "-S", "-"), "\x1b[")
}

func TestWideTerminalShowsEveryJobAndWhatItsGateWaitsFor(t *testing.T) {
	term := start(t, 160, 40)
	t.Log("\n" + term.await(`(^upgrade-from-the-previous-release-v\d ready +\d\w+ waiting for .*日本語 has no leader.*\n){8}\d\w+  8 running$`))
	if !term.colored() {
		t.Error("there is no colour")
	}
	term.checkEnd()
}

func TestNarrowShortTerminalWrapsNothingAndHonoursNoColor(t *testing.T) {
	term := start(t, 44, 7, "NO_COLOR=1")
	t.Log("\n" + term.await(`(^upgr…\S+-v\d ready +\d\w+ waiting.*…\n){4}… and 4 more\n\d\w+  8 running$`))
	if term.checkEnd(); term.colored() {
		t.Error("there is colour")
	}
}

func TestViewFollowsATerminalThatIsMadeNarrower(t *testing.T) {
	term := start(t, 160, 50)
	term.await(`(waiting for .*\n.*){8}8 running$`)
	term.tmux("resize-window", "-x", "70")
	term.await(`(^\S+…\S+ ready .*…\n){8}\d\w+  8 running$`)
	if all := term.finish(); !strings.HasPrefix(all, "before") || !strings.Contains(all, ": 8 jobs") {
		t.Errorf("the view erased what was above it:\n%s", all)
	}
}
