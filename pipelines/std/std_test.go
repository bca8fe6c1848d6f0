package std_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"orchestrator/pipelines/std"
)

func TestEveryVariableOfEveryTemplateIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/templates.md")
	if err != nil {
		t.Fatal(err)
	}
	templates, _ := fs.Glob(std.FS, "*/template.hcl")
	if len(templates) == 0 {
		t.Fatal("no template is embedded")
	}
	for _, template := range templates {
		name := "std/" + path.Dir(template)
		_, section, found := strings.Cut(string(page), "\n## "+name+"\n")
		if !found {
			// A template with a page of its own is only linked to.
			if !strings.Contains(string(page), "[`"+name+"`](") {
				t.Errorf("docs/templates.md does not name %s", name)
			}
			continue
		}
		section, _, _ = strings.Cut(section, "\n## ")
		text, _ := fs.ReadFile(std.FS, template)
		for _, variable := range regexp.MustCompile(`(?m)^variable "(.+?)"`).FindAllSubmatch(text, -1) {
			if !strings.Contains(section, "`"+string(variable[1])+"`") {
				t.Errorf("the section on %s lacks the variable %s", name, variable[1])
			}
		}
	}
}
