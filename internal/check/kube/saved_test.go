package kube

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"orchestrator/pipelines"
)

const gatewayYAML = "apiVersion: net.example.com/v1\nkind: Gateway\nmetadata: {name: a, resourceVersion: \"9\"}\nstatus: {conditions: [{type: Ready, status: \"False\"}]}\n"

func judgeFiles(t *testing.T, files map[string]string) (string, error) {
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	spec := pipelines.KubernetesCheck{Resource: "gateways.net.example.com", MinCount: 1, Conditions: map[string]string{"Ready": "True"}}
	saved, err := ReadSaved(t.Context(), dir, []pipelines.Check{{Kubernetes: &spec}})
	if err != nil {
		return "", err
	}
	seen, err := saved.Judge(spec)
	return describe(seen), err
}

func TestSavedObjectsAreReadInEveryForm(t *testing.T) {
	const item = `"metadata": {"name": "a"}, "status": {"conditions": [{"type": "Ready", "status": "False"}]}`
	const whole = `{"apiVersion": "net.example.com/v1", "kind": "Gateway", ` + item + `}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(gatewayYAML)
	older := strings.NewReplacer(`"9"`, `"8"`, "False", "True").Replace(gatewayYAML)
	for name, files := range map[string]map[string]string{
		"one object":        {"a.yaml": gatewayYAML},
		"several documents": {"a.yml": "---\n# nothing\n---\nkind: Pod\n---\n" + gatewayYAML + "---\n"},
		"BOM and CRLF":      {"a.YAML": "\ufeff" + strings.ReplaceAll(gatewayYAML, "\n", "\r\n")},
		"bare CR":           {"a.yaml": strings.ReplaceAll("kind: Pod\n---\n"+gatewayYAML, "\n", "\r")},
		"UTF-16":            {"a.yaml": utf16},
		"kubectl's list":    {"a.json": `{"apiVersion": "v1", "kind": "List", "items": [` + whole + `]}`},
		"the API's list":    {"a.json": `{"apiVersion": "net.example.com/v1", "kind": "GatewayList", "items": [{` + item + `}]}`},
		"array":             {"a.json": "[" + whole + "]"},
		"JSON lines":        {"a.json": "{}\n" + whole + "\n"},
		"newest copy wins":  {"1.yaml": older, "2.yaml": gatewayYAML, "3.yaml": older},
		"among other files": {
			"a.yaml": gatewayYAML, "._a.yaml": "\x00kind: Gateway: [", "empty.json": "", "log.json": "{not json", "notes.txt": "kind: Gateway: [",
			"other.yaml": strings.NewReplacer("net.", "mesh.", "name: a", "name: b").Replace(gatewayYAML),
		},
	} {
		if got, err := judgeFiles(t, files); got != "a: Ready=False" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBrokenFileThatMayHoldABlockerIsAnError(t *testing.T) {
	_, err := judgeFiles(t, map[string]string{"a.yaml": strings.ReplaceAll(gatewayYAML, "False", "True"), "cut.yaml": gatewayYAML[:len(gatewayYAML)-9]})
	if err == nil || !strings.Contains(err.Error(), "cut.yaml") || !strings.Contains(err.Error(), "line") {
		t.Error(err)
	}
}
