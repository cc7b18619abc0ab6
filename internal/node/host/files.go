package host

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Exists is false too for a path that cannot be reached.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// HasSELinux reports whether the kernel runs it, enforcing or not.
func HasSELinux() bool { return Exists("/sys/fs/selinux/enforce") }

// SameFile reports whether two paths are equal, or lead to one file.
func SameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// WriteJSON is WriteFile for a value.
func WriteJSON[T any](path string, value T, mode fs.FileMode) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return WriteFile(path, data, mode)
}

// WriteFile replaces a file so that no reader sees half of it, and makes its
// directory if need be. It does not sync: it is meant for /run.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	return writeFile(path, data, mode, os.Rename)
}

func writeFile(path string, data []byte, mode fs.FileMode, rename func(temporary, path string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".tmp-")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err == nil {
		err = rename(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return err
}
