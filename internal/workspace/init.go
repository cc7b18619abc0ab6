package workspace

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/schema"
)

//go:embed starter.toml
var starter string

const (
	// schemaFile is the name by which the starter's first line refers to the schema.
	schemaFile = "netlayer.schema.json"
	// starterExample begins the part of the starter that a cluster has better answers for.
	starterExample = "\n# The Kubernetes on your devices"
)

// Init writes the starter spec at path, and the schema beside it unless one is there.
func Init(path string) error { return createSpec(path, starter, nil) }

// InitWith is Init for a spec that has body below its name and base, and that needs other files beside it.
func InitWith(path, body string, beside map[string]string) error {
	head, _, _ := strings.Cut(starter, starterExample)
	return createSpec(path, head+body, beside)
}

// CheckFree fails if Init would not write at path.
func CheckFree(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return existsError(path)
	}
	return nil
}

func existsError(path string) error {
	return fmt.Errorf("%s exists; edit it, or name another file with -f", path)
}

// createSpec writes all files or none. The spec comes last, so that it never names a file that is missing.
func createSpec(path, text string, beside map[string]string) error {
	document, err := schema.JSON()
	if err != nil {
		return err
	}
	if err := errors.Join(CheckFree(path), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	schemaPath := filepath.Join(filepath.Dir(path), schemaFile)
	files := map[string]string{schemaPath: string(document), path: text}
	maps.Copy(files, beside)
	var created []string
	for _, name := range append(slices.Sorted(maps.Keys(beside)), schemaPath, path) {
		switch err = createFile(name, files[name]); {
		case err == nil:
			created = append(created, name)
			continue
		case errors.Is(err, fs.ErrExist) && name == path:
			err = existsError(path)
		case errors.Is(err, fs.ErrExist) && name == schemaPath:
			continue
		case errors.Is(err, fs.ErrExist):
			err = fmt.Errorf("%s exists; move it away, or name another spec with -f", name)
		}
		for _, made := range created {
			err = errors.Join(err, os.Remove(made))
		}
		return err
	}
	return nil
}

func createFile(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
