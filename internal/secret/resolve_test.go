package secret

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"orchestrator/pipelines"
)

func TestResolveGivesValuesAndPathsAndNamesAllThatIsMissing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("SECRET_SET", "value")
	t.Setenv("SECRET_EMPTY", "")
	_ = os.WriteFile(filepath.Join(dir, "file"), nil, 0o600)
	got, err := Resolve(dir, map[string]pipelines.Secret{
		"A": {Name: "a", Env: "SECRET_SET"}, "B": {Name: "b", File: "file"}, "C": {Name: "c", File: "~/file"},
		"D": {Name: "d", Env: "SECRET_EMPTY"}, "E": {Name: "e", File: "absent"},
	})
	if want := map[string]string{"A": "value", "B": dir + "/file", "C": dir + "/file"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, want := range []string{`secret "d": the variable SECRET_EMPTY`, "export it", `secret "e"`, dir + "/absent"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error %v lacks %q", err, want)
		}
	}
}

func TestFolderIsReadThroughItsLinksButNotInCircles(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	_ = os.WriteFile(filepath.Join(elsewhere, "token"), []byte("linked"), 0o600)
	_, _, _ = os.Symlink(elsewhere, dir+"/..data"), os.Symlink(".", dir+"/self"), os.Symlink("gone", dir+"/dangling")
	if got := Contents("", []pipelines.Secret{{File: dir}}); !slices.Equal(got, []string{"linked"}) {
		t.Errorf("got %q", got)
	}
}
