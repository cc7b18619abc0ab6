package workspace

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/netlayer/netlayer/internal/schema"
)

//go:embed starter.toml
var starter []byte

// schemaFile is the name by which the starter's first line refers to the schema.
const schemaFile = "netlayer.schema.json"

// Init writes the starter spec at path, and the schema beside it unless one is there.
func Init(path string) error {
	document, err := schema.JSON()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := createFile(path, starter); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; edit it, or name another file with -f", path)
	} else if err != nil {
		return err
	}
	if err := createFile(filepath.Join(filepath.Dir(path), schemaFile), document); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func createFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
