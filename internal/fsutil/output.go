package fsutil

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ReplaceOutput has fill write into a new directory, and then puts that directory at dir.
// If anything fails or ctx ends, dir stays as it was. A dir that may not be
// replaced is refused before fill runs.
func ReplaceOutput(ctx context.Context, dir string, fill func(dir string) error) error {
	target, err := resolveOutput(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	// With the output's name, builds of one output wait for each other.
	staged, err := newNamedScratch(ctx, filepath.Dir(target), filepath.Base(target))
	if err != nil {
		return fmt.Errorf("prepare to replace %s: %w", dir, err)
	}
	defer staged.Close()
	if err := checkReplaceable(dir, target); err != nil {
		return err
	}
	if err := fill(staged.Path); err != nil {
		return err
	}
	if err := markOutput(staged.Path); err != nil {
		return err
	}
	// Someone may have saved a file there while fill ran.
	if err := errors.Join(ctx.Err(), checkReplaceable(dir, target)); err != nil {
		return err
	}
	err = swapDirs(staged.Path, target)
	if errors.Is(err, syscall.EBUSY) {
		return fmt.Errorf("%s is a mount point, which cannot be replaced in one step; name a directory inside it", dir)
	}
	return err
}

// resolveOutput follows links, so that a link to the output stays a link.
func resolveOutput(dir string) (string, error) {
	target, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if _, linkErr := os.Readlink(filepath.Clean(dir)); linkErr == nil {
			return "", fmt.Errorf("%s is a link to nothing; remove it, or name another directory with -o", dir)
		}
		target, err = dir, nil
	}
	if err != nil {
		return "", fmt.Errorf("output directory %s: %w", dir, err)
	}
	return Abs(target)
}

func swapDirs(staged, target string) error {
	if _, err := os.Lstat(target); errors.Is(err, fs.ErrNotExist) {
		return os.Rename(staged, target)
	}
	if exchange(staged, target) == nil {
		return nil
	}
	// Some file systems cannot exchange: NFS, and overlayfs for a directory of a lower layer.
	scratch, err := NewScratch(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer scratch.Close()
	backup := filepath.Join(scratch.Path, "output")
	if err := os.Rename(target, backup); err != nil {
		return err
	}
	if err := os.Rename(staged, target); err != nil {
		return errors.Join(err, os.Rename(backup, target))
	}
	return nil
}
