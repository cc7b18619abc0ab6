package fsutil

import (
	"os"
	"path/filepath"
	"strings"
)

// CleanPath is filepath.Clean, except that a .. after a symbolic link leads where
// the kernel takes it. The spelling is kept wherever that makes no difference.
func CleanPath(path string) string {
	last := strings.LastIndex("/"+path+"/", "/../")
	if last < 0 {
		return filepath.Clean(path)
	}
	// What follows the last .. need not exist.
	climb, rest := path[:last+len("..")], path[last+len(".."):]
	if actual, err := filepath.EvalSymlinks(climb); err == nil && !SameFile(actual, filepath.Clean(climb)) {
		return filepath.Join(actual, rest)
	}
	return filepath.Clean(path)
}

// Beside resolves a path that is relative to the folder of file.
func Beside(file, path string) string {
	if filepath.IsAbs(path) {
		return CleanPath(path)
	}
	dir, _ := filepath.Split(file)
	return CleanPath(dir + path)
}

// SameFile reports whether two paths lead to one file or folder.
func SameFile(one, other string) bool {
	a, errA := os.Stat(one)
	b, errB := os.Stat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}
