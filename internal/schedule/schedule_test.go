package schedule

import (
	"strings"
	"testing"
	"time"

	"orchestrator/pipelines"
)

func TestNextGivesEachSlotOnce(t *testing.T) {
	for _, test := range []struct{ cron, zone, times string }{
		{"0 2 * * *", "", "2027-01-01T02:00 2027-01-02T02:00"},
		{"0 30 5 ? * SAT", "", "2027-01-01T00:00 2027-01-02T05:30 2027-01-09T05:30"},
		{"0 0 * * 6-7", "", "2027-01-01T00:00 2027-01-02T00:00 2027-01-03T00:00 2027-01-09T00:00"},
		{"0 0 * * 7", "", "2027-01-01T00:00 2027-01-03T00:00"},
		{"@daily", "Asia/Kolkata", "2027-01-01T00:00 2027-01-01T18:30"},
		{"@every 1d", "", "2027-01-01T00:07 2027-01-02T00:07"},
		{"0 0 29 2 *", "", "2096-03-01T00:00 2104-02-29T00:00"},
		// 02:15 and 02:45 do not exist on the 28th of March, and come twice on the 31st of October.
		{"15,45 2 * * *", "Europe/Prague", "2027-03-27T01:45 2027-03-28T01:00 2027-03-29T00:15"},
		{"15,45 2 * * *", "Europe/Prague", "2027-10-30T00:45 2027-10-31T00:15 2027-10-31T00:45 2027-11-01T01:15"},
		{"15,45 2 * * *", "Europe/Prague", "2027-10-31T01:05 2027-11-01T01:15"},
	} {
		schedule, err := Parse(pipelines.Schedule{Cron: test.cron, TimeZone: test.zone})
		if err != nil {
			t.Fatal(err)
		}
		const layout = "2006-01-02T15:04"
		times := strings.Fields(test.times)
		slot, _ := time.Parse(layout, times[0])
		for _, want := range times[1:] {
			if slot = schedule.Next(slot).UTC(); slot.Format(layout) != want {
				t.Errorf("%q in %q gave %s, want %s", test.cron, test.zone, slot, want)
			}
		}
	}
}

func TestMinimumIntervalCountsFromTheFinish(t *testing.T) {
	schedule, err := Parse(pipelines.Schedule{MinimumInterval: pipelines.Duration(time.Hour)})
	if every, fromFinish := schedule.Interval(); err != nil || every != time.Hour || !fromFinish {
		t.Errorf("got %s, %v, %v", every, fromFinish, err)
	}
}

func TestCheckTellsNeverFromWrong(t *testing.T) {
	if fires, err := Check(pipelines.Schedule{Cron: "0 0 31 4 *"}); fires || err != nil {
		t.Errorf("the 31st of April gave %v, %v", fires, err)
	}
	for _, spec := range []pipelines.Schedule{
		{}, {Cron: "* * *"}, {Cron: "60 * * * *"}, {Cron: ", * * * *"}, {Cron: "@every 0s"}, {Cron: "TZ=UTC"},
		{Cron: "@daily", TimeZone: "Mars"}, {Cron: "@daily", TimeZone: "Local"},
	} {
		if _, err := Check(spec); err == nil {
			t.Errorf("%+v was accepted", spec)
		}
	}
}

func FuzzSchedule(f *testing.F) {
	f.Add("*/5 1-3 ? JAN,10 MON-FRI", uint32(1_800_000_000))
	f.Add("@every 1h", uint32(0))
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		schedule, err := Parse(pipelines.Schedule{Cron: text, TimeZone: "America/Santiago"})
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		if next := schedule.Next(after); !next.IsZero() && !next.After(after) {
			t.Errorf("%q after %s gave %s", text, after, next)
		}
	})
}
