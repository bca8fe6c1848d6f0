package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel reports start times in hundredths of a second on every architecture that Go supports.
const tick = 10 * time.Millisecond

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	// An id means nothing in another container on the same kernel.
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(string(id)) + " " + namespace
})

func clock() uint64 {
	var now unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) != nil {
		return 0
	}
	return uint64(now.Nano() / int64(tick))
}

func list() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// startedSince returns the ids given out since a session began, if that was so lately that they cannot have come round.
func startedSince(session Session) (pids []int, known bool) {
	text, _ := readInto(make([]byte, 0, 64), "/proc/loadavg")
	last, err := strconv.Atoi(string(bytes.TrimSpace(text[bytes.LastIndexByte(text, ' ')+1:])))
	if err != nil || last < session.ID || last > session.ID+64 || clock() > session.From+uint64(time.Second/tick)/4 {
		return nil, false
	}
	for pid := session.ID; pid <= last; pid++ {
		pids = append(pids, pid)
	}
	return pids, true
}

// The fields of /proc/PID/stat that follow the command's name.
const (
	fieldState   = 0
	fieldParent  = 1
	fieldGroup   = 2
	fieldSession = 3
	fieldThreads = 17
	fieldStarted = 19
	fieldMemory  = 20
	fieldEnvEnd  = 48
)

func statFields(pid int) []string {
	text, _ := readInto(make([]byte, 0, 512), "/proc/"+strconv.Itoa(pid)+"/stat")
	// The name may hold spaces and brackets.
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) <= fieldMemory {
		return nil
	}
	return fields
}

func inspect(pid int) (found status, alive bool) {
	fields := statFields(pid)
	if fields == nil {
		return status{}, false
	}
	found.parent, _ = strconv.Atoi(fields[fieldParent])
	found.group, _ = strconv.Atoi(fields[fieldGroup])
	found.session, _ = strconv.Atoi(fields[fieldSession])
	found.started, _ = strconv.ParseUint(fields[fieldStarted], 10, 64)
	// A zombie still holds its files and ports while it has other threads.
	ended := fields[fieldState] == "X" || fields[fieldState] == "Z" && fields[fieldThreads] == "1"
	return found, !ended
}

type environReader struct{ entry, buffer []byte }

func newEnvironReader(entry string) *environReader {
	return &environReader{entry: []byte("\x00" + entry + "\x00"), buffer: make([]byte, 1, 16<<10)}
}

func (r *environReader) has(pid int) bool {
	for range 200 {
		var err error
		r.buffer, err = readInto(r.buffer[:1], "/proc/"+strconv.Itoa(pid)+"/environ")
		if err != nil {
			return false
		}
		if len(r.buffer) > 1 {
			return bytes.Contains(r.buffer, r.entry)
		}
		// In the middle of exec a process has memory, and for a moment no environment.
		fields := statFields(pid)
		if len(fields) <= fieldEnvEnd || fields[fieldMemory] == "0" {
			return false
		}
		if fields[fieldEnvEnd] != "0" {
			r.buffer, _ = readInto(r.buffer[:1], "/proc/"+strconv.Itoa(pid)+"/environ")
			return bytes.Contains(r.buffer, r.entry)
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

// readInto appends a file to a buffer, with a third of the system calls of os.ReadFile.
func readInto(buffer []byte, path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return buffer, err
	}
	defer unix.Close(fd)
	for {
		if len(buffer) == cap(buffer) {
			buffer = append(buffer, 0)[:len(buffer)]
		}
		n, err := unix.Read(fd, buffer[len(buffer):cap(buffer)])
		if n <= 0 {
			return buffer, err
		}
		buffer = buffer[:len(buffer)+n]
	}
}
