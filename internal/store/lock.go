package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ErrHeld says that a live process holds a run or a job.
var ErrHeld = errors.New("held by another process")

// Lock is a hold that the system drops when its process dies, and that steps do not inherit.
type Lock struct{ file *flock.Flock }

// Release drops the lock.
func (l *Lock) Release() { _ = l.file.Close() }

// LockRun marks this process as the one that drives a run.
func (f *Folder) LockRun(run string) (*Lock, error) { return acquire(f.WorkDir(run)) }

// LockJob marks this process as the one that acts on a job.
func (f *Folder) LockJob(run, job string) (*Lock, error) { return acquire(f.JobDir(run, job)) }

// RunLive reports whether a process drives the run.
func (f *Folder) RunLive(run string) bool { return held(f.WorkDir(run)) }

// JobLive reports whether a process acts on the job.
func (f *Folder) JobLive(run, job string) bool { return held(f.JobDir(run, job)) }

func acquire(dir string) (*Lock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make a folder in the store: %w", err)
	}
	file := flock.New(filepath.Join(dir, "lock"))
	for {
		locked, err := file.TryLock()
		if err != nil {
			return nil, fmt.Errorf("lock %s: %w", file.Path(), err)
		}
		if locked {
			return &Lock{file}, nil
		}
		if held(dir) {
			return nil, ErrHeld
		}
		// Only someone's look at the lock was in the way.
		time.Sleep(time.Millisecond)
	}
}

// held takes the lock shared, so that two who only look do not see each other as holders.
// In doubt it says yes, because what is held is left alone.
func held(dir string) bool {
	file := flock.New(filepath.Join(dir, "lock"), flock.SetFlag(os.O_RDONLY))
	defer file.Close()
	free, err := file.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}
