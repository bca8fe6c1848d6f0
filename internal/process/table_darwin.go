package process

import (
	"bytes"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const stateZombie = 5

var bootID = sync.OnceValue(func() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
})

func clock() uint64 { return uint64(time.Now().UnixMicro()) }

func list() ([]int, error) {
	table, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	var pids []int
	for _, entry := range table {
		if entry.Proc.P_pid > 0 {
			pids = append(pids, int(entry.Proc.P_pid))
		}
	}
	return pids, err
}

func startedSince(Session) (pids []int, known bool) { return nil, false }

func inspect(pid int) (found status, alive bool) {
	entry, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return status{}, false
	}
	found.parent = int(entry.Eproc.Ppid)
	found.group = int(entry.Eproc.Pgid)
	found.session, _ = unix.Getsid(pid)
	found.started = uint64(entry.Proc.P_starttime.Nano() / int64(time.Microsecond))
	return found, entry.Proc.P_stat != stateZombie
}

type environReader struct{ entry []byte }

func newEnvironReader(entry string) *environReader {
	return &environReader{entry: []byte("\x00" + entry + "\x00")}
}

// has reads a count of arguments, the program's path, padding, the arguments and the environment.
func (r *environReader) has(pid int) bool {
	area, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(area) < 4 {
		return false
	}
	arguments := int(area[0]) | int(area[1])<<8 | int(area[2])<<16
	_, rest, _ := bytes.Cut(area[4:], []byte{0})
	rest = bytes.TrimLeft(rest, "\x00")
	for range arguments {
		_, rest, _ = bytes.Cut(rest, []byte{0})
	}
	return bytes.Contains(append([]byte{0}, rest...), r.entry)
}
