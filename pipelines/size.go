package pipelines

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var sizePattern = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(?:B|([KMGT])(iB|i|B))$`)

// ParseSize reads a number of bytes, such as "512MiB", "4Gi" or "20GB".
// It refuses "4G", which is a power of 1000 to some programs and of 1024 to others.
func ParseSize(text string) (int64, error) {
	invalid := fmt.Errorf(`%q is not a size: write a number and a unit (KiB, MiB, GiB, TiB, or KB, MB, GB, TB), such as "512MiB"`, text)
	match := sizePattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return 0, invalid
	}
	size, err := strconv.ParseFloat(match[1], 64)
	if prefix := match[2]; prefix != "" {
		base := 1024.0
		if strings.EqualFold(match[3], "B") {
			base = 1000
		}
		size *= math.Pow(base, float64(1+strings.Index("kmgt", strings.ToLower(prefix))))
	}
	if err != nil || size >= math.MaxInt64 {
		return 0, invalid
	}
	return int64(math.Round(size)), nil
}
