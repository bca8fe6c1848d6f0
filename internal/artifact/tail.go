package artifact

import (
	"os"
	"strings"

	"orchestrator/internal/result"
)

const tailBytes = 32 << 10

// Tail returns the last lines of a log as plain text, or nothing if it cannot be read.
func Tail(path string, lines int) string {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	end := make([]byte, min(info.Size(), tailBytes))
	read, _ := file.ReadAt(end, info.Size()-int64(len(end)))
	all := strings.Split(strings.TrimRight(result.Plain(string(end[:read])), " \t\n"), "\n")
	if info.Size() > tailBytes {
		all[0] = "…" + all[0]
	}
	last := all[max(0, len(all)-lines):]
	for i, line := range last {
		if runes := []rune(line); len(runes) > 500 {
			last[i] = string(runes[:250]) + " … " + string(runes[len(runes)-250:])
		}
	}
	return strings.Join(last, "\n")
}
