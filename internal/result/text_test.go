package result_test

import (
	"testing"

	"orchestrator/internal/result"
)

func TestPlainLeavesNothingThatATerminalObeys(t *testing.T) {
	for text, want := range map[string]string{
		"plain\tcafé 日本\n":                            "plain\tcafé 日本\n",
		"\x1b[1;31mred\x1b[0m":                        "red",
		"\x1b]0;title\x07a\x1b]8;;http://x\x1b\\link": "alink",
		"\x1bcreset\x1b(Bset\x1b":                     "resetset",
		"a\r\nb\rc":                                   "a\nb\nc",
		"\x00\x07\x08\x7f\u009b2J\u202e":              "2J",
		"\x9b\xff":                                    "\ufffd\ufffd",
	} {
		if got := result.Plain(text); got != want {
			t.Errorf("Plain(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestClipCutsBetweenCharacters(t *testing.T) {
	if got := result.Clip("aéb", 2); got != "a…" {
		t.Errorf("got %q", got)
	}
}
