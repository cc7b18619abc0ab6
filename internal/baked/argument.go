package baked

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/netlayer/netlayer/internal/findspec"
	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/spec"
)

// SpecPath returns the spec that an argument names, or "" if it names an image. It fails for a path that is no spec.
func SpecPath(argument string) (string, error) {
	path := fsutil.CleanPath(argument)
	switch info, err := os.Stat(argument); {
	case image.HasTransport(argument):
		return "", nil
	case err == nil && info.IsDir():
		path = filepath.Join(path, spec.DefaultFile)
	case err != nil && !looksLikePath(argument):
		return "", nil
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no %s; name a spec, a directory with a %s, or an image", path, spec.DefaultFile)
	}
	if filepath.Ext(path) == ".tar" {
		return "", report.Usagef("an image in a file needs its transport, as in oci-archive:%s", path)
	}
	return path, nil
}

// looksLikePath keeps a mistyped path from being taken to a registry.
func looksLikePath(argument string) bool {
	return findspec.IsName(argument) || filepath.IsAbs(argument) || argument == "" || argument[0] == '.'
}
