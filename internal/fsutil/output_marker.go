package fsutil

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// outputMarker is the file that lists what netlayer wrote into an output directory.
const outputMarker = ".netlayer-output"

// IsOutput reports whether ReplaceOutput wrote dir.
func IsOutput(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, outputMarker))
	return err == nil
}

// checkReplaceable says why the directory at target, which the user calls dir, may not be replaced.
func checkReplaceable(dir, target string) error {
	info, err := os.Stat(target)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is not a directory; name another with -o", dir)
	}
	if current, err := os.Stat("."); err == nil && os.SameFile(info, current) {
		return fmt.Errorf(
			"%s is the current directory, which cannot be replaced; name a directory inside it with -o", dir)
	}

	list, err := os.ReadFile(filepath.Join(target, outputMarker))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	written := map[string]bool{outputMarker: true}
	for name := range strings.SplitSeq(string(list), "\n") {
		written[name] = true
	}
	return fs.WalkDir(os.DirFS(target), ".", func(name string, entry fs.DirEntry, err error) error {
		// The Finder leaves a .DS_Store in any directory that it shows.
		if err != nil || name == "." || written[name] || entry.Name() == ".DS_Store" {
			return err
		}
		return fmt.Errorf(
			"%s holds %q, which netlayer did not write; move that away, or name another directory with -o", dir, name)
	})
}

// markOutput lists the directory's content in its marker, and undoes the umask.
func markOutput(dir string) error {
	marker := filepath.Join(dir, outputMarker)
	if err := os.WriteFile(marker, nil, 0o644); err != nil {
		return err
	}
	var list strings.Builder
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		list.WriteString(name + "\n")
		info, err := entry.Info()
		switch {
		case err != nil || entry.Type() == fs.ModeSymlink:
			return err
		case info.Mode()&0o100 != 0:
			return os.Chmod(filepath.Join(dir, name), 0o755)
		default:
			return os.Chmod(filepath.Join(dir, name), 0o644)
		}
	})
	if err != nil {
		return err
	}
	return os.WriteFile(marker, []byte(list.String()), 0o644)
}
