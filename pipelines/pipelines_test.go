package pipelines

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseArchTakesAliases(t *testing.T) {
	for text, want := range map[string]string{"amd64": "x86_64", "x86": "x86_64", "ARM64": "aarch64", "ppc64el": "ppc64le", "s390x": "s390x", "ppc64": "", "": ""} {
		if got, err := ParseArch(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestParseSizeRefusesWhatIsAmbiguous(t *testing.T) {
	for text, want := range map[string]int64{
		"512MiB": 512 << 20, "4Gi": 4 << 30, "1.5 GiB": 3 << 29, "20GB": 20e9, "7B": 7, "2tib": 2 << 40,
		"4G": 0, "4096": 0, "1,5GiB": 0, "-1MiB": 0, "99999999TiB": 0, "": 0,
	} {
		if got, err := ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
}

func TestParseDurationTakesDays(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "7d": 7 * day, "1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour,
		"30": 0, "-1s": 0, "1d-1h": 0, "999999d": 0, "": 0,
	} {
		if got, err := ParseDuration(text); got.Std() != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	f.Add("1d12h30m0.5s")
	f.Fuzz(func(t *testing.T, text string) {
		duration, _ := ParseDuration(text)
		if again, err := ParseDuration(duration.String()); duration < 0 || again != duration || err != nil {
			t.Errorf("%q gave %s, and that %s, %v", text, duration, again, err)
		}
	})
}

func FuzzParseSize(f *testing.F) {
	f.Add("1.5GiB")
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseSize(text); size < 0 || size > 0 && err != nil {
			t.Errorf("%q gave %d, %v", text, size, err)
		}
	})
}

func TestSelectChoosesWhatJobsNeed(t *testing.T) {
	plan := &Plan{Jobs: []Job{
		{Name: "report", Label: "report", Needs: []string{"test-a"}},
		{Name: "build", Label: "build"},
		{Name: "test-a", Label: "test", Needs: []string{"build"}},
		{Name: "test-b", Label: "test", Labels: map[string]string{"team": "infra/z"}},
	}}
	for patterns, want := range map[string]string{
		"":          "report build test-a test-b",
		"report":    "report build test-a",
		"test":      "build test-a test-b",
		"*-b build": "build test-b",
		"team=inf*": "test-b",
	} {
		chosen, err := plan.Select(strings.Fields(patterns)...)
		if err != nil || !slices.EqualFunc(chosen.Jobs, strings.Fields(want), func(job Job, name string) bool { return job.Name == name }) {
			t.Errorf("%q gave %+v, %v", patterns, chosen, err)
		}
	}
	for _, pattern := range []string{"tset", "[", "owner=*"} {
		if _, err := plan.Select("build", pattern); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestGateAfterAnUpgradeGivesUpWhenItsUntilSays(t *testing.T) {
	gate := func(window, timeout time.Duration) *Gate {
		return &Gate{StableFor: Duration(window), Timeout: Duration(timeout), Checks: []Check{{}}}
	}
	for _, c := range []struct {
		name            string
		ready, until    *Gate
		window, timeout time.Duration
	}{
		{"shorter than the install's", gate(5*time.Second, time.Hour), gate(time.Second, time.Minute), 5 * time.Second, time.Minute},
		{"longer than the install's", gate(time.Second, time.Minute), gate(5*time.Second, time.Hour), 5 * time.Second, time.Hour},
		{"with no room for the window", gate(time.Minute, time.Hour), gate(time.Second, time.Minute), time.Minute, 2 * time.Minute},
		{"with no ready", nil, gate(time.Second, time.Minute), time.Second, time.Minute},
		{"with no until", gate(time.Second, time.Hour), nil, time.Second, time.Hour},
	} {
		if got := c.ready.Until(c.until); got.StableFor.Std() != c.window || got.Timeout.Std() != c.timeout {
			t.Errorf("%s: stable for %s within %s, want %s within %s", c.name, got.StableFor, got.Timeout, c.window, c.timeout)
		}
	}
}
