package cniassets

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/netlayer/netlayer"
	"github.com/netlayer/netlayer/internal/device"
)

const nodeModule = "github.com/netlayer/netlayer"

// nodeSum is that of embedded files, which cannot change.
var nodeSum = sync.OnceValues(func() (string, error) { return sourceSum(netlayer.NodeSource()) })

// isOwn reports whether an asset is one of netlayer's programs. They have one source, and so one version.
func isOwn(name string) bool { return name == nodeName || name == device.DevicePluginName }

// ownNames lists the programs of netlayer that a request needs. A resource that is a ${value} counts,
// since a device may get the value from its site file.
func ownNames(req Request) []string {
	needed := req.DevicePlugin
	for _, pool := range req.Spec.SRIOV {
		needed = needed || pool.Resource != ""
	}
	if needed {
		return []string{nodeName, device.DevicePluginName}
	}
	return []string{nodeName}
}

// ownRecipe names a program of netlayer by its source, which is all that can change it.
func ownRecipe(name string) (recipe, error) {
	sum, err := nodeSum()
	if err != nil {
		return recipe{}, err
	}
	return recipe{
		name: name, binaries: []string{name}, source: defaultSource,
		module: nodeModule, version: "source-" + cacheKey(sum)[:12], digest: sum,
	}, nil
}

// sourceFiles lists what a build reads, which tests and their data are not.
func sourceFiles(tree fs.FS) ([]string, error) {
	var names []string
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case !entry.IsDir() && !strings.HasSuffix(name, "_test.go"):
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

func sourceSum(tree fs.FS) (string, error) {
	names, err := sourceFiles(tree)
	if err != nil {
		return "", err
	}
	return dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return tree.Open(name) })
}

// writeNodeSource may use any directory: with -trimpath, Go's build cache does not mind which.
func writeNodeSource(dir string) error {
	tree := netlayer.NodeSource()
	names, err := sourceFiles(tree)
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		target := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(target, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
