package fsutil

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A scratch directory is .NAME.netlayer-tmp, and holds nothing but these.
const (
	scratchSuffix  = ".netlayer-tmp"
	scratchLock    = "lock"
	scratchContent = "new"
	// scratchBackup is where earlier releases put an output that they replaced.
	scratchBackup = "old"
)

// Scratch is a temporary directory. Its process holds a lock on it, so the kernel knows which are in use.
// It must stay reachable until it is closed.
type Scratch struct {
	// Path starts empty, and is out of other users' reach.
	Path string

	root  string
	locks []*os.File
}

// NewScratch makes a directory in parent, after SweepScratch there.
func NewScratch(parent string) (*Scratch, error) {
	return newNamedScratch(context.Background(), parent, rand.Text())
}

// newNamedScratch is NewScratch, but waits while another process holds the directory of that name.
func newNamedScratch(ctx context.Context, parent, name string) (*Scratch, error) {
	SweepScratch(parent)
	root := filepath.Join(parent, "."+name+scratchSuffix)
	for {
		if err := os.Mkdir(root, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		dir, _, err := lockScratch(root)
		if err == nil {
			if err := errors.Join(dir.empty(), os.Mkdir(dir.Path, 0o755)); err != nil {
				return nil, errors.Join(err, dir.Close())
			}
			return dir, nil
		}
		// It is missing if its last owner, or a sweep, has just removed it.
		if !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, fs.ErrNotExist) {
			_ = syscall.Rmdir(root) // only if it is empty
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// crowded holds when each directory of many entries was last swept. To list one for every file that is written
// there would take quadratic time, and what a sweep misses only waits for the next.
var crowded sync.Map

const (
	crowdedEntries = 100
	crowdedPause   = time.Minute
)

// SweepScratch removes what this user's killed processes left in parent, as far as it can.
func SweepScratch(parent string) {
	if last, ok := crowded.Load(parent); ok && time.Since(last.(time.Time)) < crowdedPause {
		return
	}
	entries, _ := os.ReadDir(parent)
	if len(entries) > crowdedEntries {
		crowded.Store(parent, time.Now())
	}
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, ".") || !strings.HasSuffix(name, scratchSuffix) || !ownedByUser(entry) {
			continue
		}
		if dir, locked, _ := lockScratch(filepath.Join(parent, name)); locked {
			_ = dir.Close()
		} else if dir != nil {
			dir.unlock()
		}
	}
}

func ownedByUser(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// lockScratch locks the directory at root. locked is false on a file system with no
// locks, where a process can work but cannot know that no other does.
func lockScratch(root string) (dir *Scratch, locked bool, err error) {
	dir = &Scratch{Path: filepath.Join(root, scratchContent), root: root}
	// Earlier releases lock the directory, and NFS tells other machines only of a file's lock.
	if _, err = dir.lock(root, os.O_RDONLY|syscall.O_DIRECTORY); err == nil {
		locked, err = dir.lock(filepath.Join(root, scratchLock), os.O_RDWR|os.O_CREATE)
	}
	if err != nil {
		dir.unlock()
		return nil, false, err
	}
	return dir, locked, nil
}

func (s *Scratch) lock(path string, flags int) (locked bool, err error) {
	file, err := os.OpenFile(path, flags|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return false, err
	}
	s.locks = append(s.locks, file)
	lockErr := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	opened, openedErr := file.Stat()
	named, namedErr := os.Lstat(path)
	if errors.Is(lockErr, syscall.EWOULDBLOCK) || openedErr != nil || namedErr != nil || !os.SameFile(opened, named) {
		return false, syscall.EWOULDBLOCK
	}
	return lockErr == nil, nil
}

func (s *Scratch) unlock() {
	for _, file := range s.locks {
		file.Close()
	}
	s.locks = nil
}

func (s *Scratch) empty() error {
	return errors.Join(os.RemoveAll(s.Path), os.RemoveAll(filepath.Join(s.root, scratchBackup)))
}

// Close removes the directory. It does nothing to one that is nil or closed.
func (s *Scratch) Close() error {
	if s == nil || s.locks == nil {
		return nil
	}
	err := errors.Join(s.empty(), os.RemoveAll(filepath.Join(s.root, scratchLock)))
	// NFS keeps an open file's name, so the directory is empty only after this.
	s.unlock()
	_ = syscall.Rmdir(s.root) // the next owner may be using it already
	return err
}
