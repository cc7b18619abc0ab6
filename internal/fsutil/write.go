package fsutil

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile is WriteFileFrom for content that is in memory.
func WriteFile(path string, content []byte) error {
	return WriteFileFrom(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// WriteFileFrom replaces path in one step with what fill writes, and makes the directories above it.
// A link is followed, and a device or pipe, such as /dev/stdout, is written in place.
func WriteFileFrom(path string, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	scratch, err := NewScratch(filepath.Dir(path))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("write %s: %w", path, failed.Err)
	} else if err != nil {
		return err
	}
	defer scratch.Close()
	temp := filepath.Join(scratch.Path, "file")
	err = writeSynced(temp, old, fill)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == temp {
		return fmt.Errorf("write %s: %w", path, failed.Err)
	}
	if err != nil {
		return err
	}
	return os.Rename(temp, path)
}

func writeSynced(path string, old fs.FileInfo, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	if old != nil {
		if err := file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := fill(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Close()
}
