package outdir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// workspace is the folder beside the output in which the next one is made. Its name is
// fixed and it is its own lock, so builds take turns and a killed one leaves no pile.
type workspace struct{ *os.File }

func lockWorkspace(ctx context.Context, target string) (workspace, error) {
	path := filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+".netlayer-tmp")
	for {
		if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return workspace{}, err
		}
		dir, err := tryLock(path)
		if err != nil {
			return workspace{}, err
		}
		if dir != nil {
			return workspace{dir}, errors.Join(os.RemoveAll(filepath.Join(path, "new")), os.RemoveAll(filepath.Join(path, "old")))
		}
		select {
		case <-ctx.Done():
			return workspace{}, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// tryLock returns nil if another build holds the folder or has just removed it.
func tryLock(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// Any other error means that the file system has no locks, which one build can do without.
	busy := errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	opened, openedErr := dir.Stat()
	named, namedErr := os.Stat(path)
	if busy || openedErr != nil || namedErr != nil || !os.SameFile(opened, named) {
		return nil, dir.Close()
	}
	return dir, nil
}

func (w workspace) release() {
	os.RemoveAll(w.Name()) // the next build clears whatever stays
	w.Close()
}
