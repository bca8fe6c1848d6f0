package hcl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"orchestrator/pipelines"
)

const users = `
variable "word" { default = "one" }
provider "cloud" { capacity = 1 }
job "script" {
  schedule { cron = "0 1 * * *" }
  labels = { team = "red" }
  suite "s" { script = "a.sh" }
  prepare "p" { run = "true" }
}
job "template" {
  needs = "script"
  use "t" { source = "t/t.hcl" }
}
job "input" {
  suite "s" {
    run    = "true"
    inputs = "data/**/*.txt"
  }
}
job "default" {
  cluster { provider = "cloud" }
  suite "s" { run = var.word }
}
-- a.sh --
echo script
-- t/t.hcl --
suite "s" { run = "echo template" }
-- data/deep/x.txt --
some input
-- data/other.md --
unclaimed
`

func TestFingerprintsChangeForExactlyTheUsers(t *testing.T) {
	base := planOf(t, users)
	for _, test := range []struct{ from, to, changed string }{
		{"echo script", "echo other", "script"},
		{"echo template", "echo other", "template"},
		{"some input", "other input", "input"},
		{"other.md", "other.txt", "input"},
		{`"one"`, `"two"`, "default"},
		{"capacity = 1", `options = { region = "a" }`, "default"},
		{`needs = "script"`, `needs = "input"`, "template"},
		{"unclaimed", "still unclaimed", ""},
		{"capacity = 1", "capacity = 5", ""},
		{"0 1 * * *", "0 2 * * *", ""},
		{"red", "blue", ""},
		{"echo script\n", "\ufeffecho script\r\n", ""},
		{`job "input" {`, "# Why.\njob   input {\n timeout = \"240m\"", ""},
		{`suite "s" { script = "a.sh" }` + "\n" + `  prepare "p" { run = "true" }`, `prepare "p" { run = "true" }` + "\n" + `suite "s" { script = "./a.sh" }`, ""},
	} {
		if !strings.Contains(users, test.from) {
			t.Fatalf("nothing to replace for %q", test.from)
		}
		var changed []string
		for i, job := range planOf(t, strings.Replace(users, test.from, test.to, 1)).Jobs {
			if job.Fingerprint != base.Jobs[i].Fingerprint {
				changed = append(changed, job.Name)
			}
		}
		if got := strings.Join(changed, " "); got != test.changed {
			t.Errorf("%q to %q changed %q, want %q", test.from, test.to, got, test.changed)
		}
	}
}

func TestFilesMeanTheSameHoweverTheyWereSaved(t *testing.T) {
	want := planOf(t, everything).Jobs[0].Fingerprint
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"CRLF and BOM":     func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"CR":               func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"UTF-16LE":         utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE, no BOM": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		dir := checkout(t, everything)
		for _, file := range []string{"main.hcl", "start.sh"} {
			text, _ := os.ReadFile(filepath.Join(dir, file))
			put(t, filepath.Join(dir, file), save(string(text)))
		}
		put(t, filepath.Join(dir, "._main.hcl"), "\x00\x05")
		plan := mustLoad(t, dir, testOptions())
		if script, _ := contentOf(t, plan, *plan.Jobs[0].Steps[0].Script); plan.Jobs[0].Fingerprint != want || script != "echo start\n" {
			t.Errorf("%s gives another job, with the script %q", name, script)
		}
	}
}

func TestCopiedFilesStayByteForByte(t *testing.T) {
	dir := checkout(t, `
job "j" {
  cluster {
    nodes "n" {}
  }
  install "i" {
    on    = "n"
    files = { "etc" = "conf" }
  }
}
-- conf/deep/a --
one`+"\r\n-- conf/.git/HEAD --\n")
	plan := mustLoad(t, dir, testOptions())
	files := plan.Jobs[0].Files()
	same(t, each(files, func(file pipelines.File) string { return file.Path }), []string{"conf/deep/a"})
	content, _ := contentOf(t, plan, files[0])
	same(t, content, "one\r\n")
	put(t, filepath.Join(dir, "conf/deep/a"), "two")
	if _, err := contentOf(t, plan, files[0]); err == nil || !strings.Contains(err.Error(), "changed after the plan") {
		t.Errorf("reading a changed file gave %v", err)
	}
}

func TestRootConfinesEveryRead(t *testing.T) {
	dir := checkout(t, "-- .git/config --\nprivate\n-- inside --\nfine\n-- folder/file --\n")
	outside := filepath.Join(filepath.Dir(dir), "outside")
	put(t, filepath.Join(outside, "file"), "# private\n")
	for name, target := range map[string]string{"link": "../outside/file", "door": outside, "folder/link": "../../outside/file", "near": "inside", "dangling": "../outside/none"} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	load := func(body, root string) Diagnostics {
		put(t, filepath.Join(dir, "main.hcl"), "job \"j\" {\n"+body+"\n}")
		_, diagnostics := Load(dir, Options{Root: root})
		return diagnostics
	}
	step := func(attribute string) string { return "suite \"s\" {\nrun = \"true\"\n" + attribute + "\n}" }
	for _, body := range []string{
		`env = { A = file("../outside/file") }`,
		`env = { A = filebase64("` + outside + `/file") }`,
		`env = { A = filesha256("link") }`,
		`env = { A = file(".git/config") }`,
		`env = { A = fileexists("door/none") }`,
		`env = { A = fileexists("dangling") }`,
		`env = { A = length(fileset("door", "*")) }`,
		`env = { A = templatefile("door/file", {}) }`,
		`use "u" { source = "link" }`,
		`suite "s" { script = "link" }`,
		step(`inputs = "folder"`),
		step(`inputs = "../**/file"`),
		step(`inputs = "fold*/*"`),
	} {
		if diagnostics := load(body, ""); diagnostics.HasErrors() {
			t.Errorf("with no root, %s gave %s", body, diagnostics)
		}
		if diagnostics := load(body, dir); !strings.Contains(diagnostics.String(), "outside the folder") {
			t.Errorf("%s gave %s", body, diagnostics)
		}
	}
	if diagnostics := load(`suite "s" { script = "near" }`, dir); diagnostics.HasErrors() {
		t.Errorf("a link that stays inside gave %s", diagnostics)
	}
}
