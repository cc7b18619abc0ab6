package fsutil

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// CleanPath is filepath.Clean, except that a .. after a symbolic link leads where
// the kernel takes it. The spelling is kept wherever that makes no difference.
func CleanPath(path string) string {
	last := strings.LastIndex("/"+path+"/", "/../")
	if last < 0 {
		return filepath.Clean(path)
	}
	// What follows the last .. need not exist.
	prefix, rest := path[:last+len("..")], path[last+len(".."):]
	if actual, err := filepath.EvalSymlinks(prefix); err == nil && !SameFile(actual, filepath.Clean(prefix)) {
		return filepath.Join(actual, rest)
	}
	return filepath.Clean(path)
}

// Beside resolves a path that is relative to the directory of file.
func Beside(file, path string) string {
	if filepath.IsAbs(path) {
		return CleanPath(path)
	}
	dir, _ := filepath.Split(file)
	return CleanPath(dir + path)
}

// SameFile reports whether two paths lead to one file or directory.
func SameFile(one, other string) bool {
	a, errA := os.Stat(one)
	b, errB := os.Stat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// Abs is filepath.Abs without $PWD, whose links would take a leading .. to another directory.
func Abs(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	dir, err := syscall.Getwd()
	return filepath.Join(dir, path), os.NewSyscallError("getwd", err)
}
