package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const recordSuffix = ".json"

// Record is a value that knows its own name.
type Record interface{ Key() string }

// Store is a directory with one JSON file for each record. Processes may share it.
type Store[T Record] struct{ Dir string }

func (s Store[T]) path(key string) string {
	return filepath.Join(s.Dir, url.PathEscape(key)+recordSuffix)
}

// Put adds or replaces a record.
func (s Store[T]) Put(record T) error { return s.write(record, os.Rename) }

// Replace fails with fs.ErrNotExist for a record that is not there, and so never undoes a Delete.
func (s Store[T]) Replace(record T) error {
	return s.write(record, func(temporary, path string) error {
		defer os.Remove(temporary)
		return unix.Renameat2(unix.AT_FDCWD, temporary, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE)
	})
}

func (s Store[T]) write(record T, rename func(temporary, path string) error) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return writeFile(s.path(record.Key()), data, 0o600, rename)
}

// Get returns a record, or an error that is fs.ErrNotExist.
func (s Store[T]) Get(key string) (T, error) {
	return readRecord[T](s.path(key))
}

// Delete removes a record, if it is there.
func (s Store[T]) Delete(key string) error {
	if err := os.Remove(s.path(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List returns the records that can be read, in the order of their keys, and an error for the others.
func (s Store[T]) List() ([]T, error) { return s.ListPrefix("") }

// ListPrefix is List for the keys that start with prefix.
func (s Store[T]) ListPrefix(prefix string) ([]T, error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var records []T
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), url.PathEscape(prefix)) || !strings.HasSuffix(entry.Name(), recordSuffix) {
			continue
		}
		record, readErr := readRecord[T](filepath.Join(s.Dir, entry.Name()))
		if readErr == nil {
			records = append(records, record)
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	return records, err
}

func readRecord[T Record](path string) (T, error) {
	var record T
	data, err := os.ReadFile(path)
	if err != nil {
		return record, err
	}
	if err := json.Unmarshal(data, &record); err != nil {
		return record, fmt.Errorf("read %s: %w", path, err)
	}
	return record, nil
}
