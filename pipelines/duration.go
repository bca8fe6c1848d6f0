package pipelines

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time that is written as text, such as "90s" or "7d".
type Duration time.Duration

const day = 24 * time.Hour

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)

// ParseDuration reads Go's durations, and days before them ("1d12h"). It refuses negative ones.
func ParseDuration(text string) (Duration, error) {
	invalid := fmt.Errorf(`%q is not a duration: write a number and a unit (ms, s, m, h or d), such as "90s" or "1h30m"`, text)
	rest := strings.TrimSpace(text)
	var days time.Duration
	if match := leadingDays.FindStringSubmatch(rest); match != nil {
		count, err := strconv.ParseFloat(match[1], 64)
		if err != nil || count*float64(day) >= math.MaxInt64 {
			return 0, invalid
		}
		days, rest = time.Duration(count*float64(day)), match[2]
		if rest == "" {
			return Duration(days), nil
		}
	}
	parsed, err := time.ParseDuration(rest)
	if err != nil || parsed < 0 || days+parsed < 0 {
		return 0, invalid
	}
	return Duration(days + parsed), nil
}

// Std returns the duration as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String writes the duration without empty trailing units: "4h", not "4h0m0s".
func (d Duration) String() string {
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}
