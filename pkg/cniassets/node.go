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
)

const nodeModule = "github.com/netlayer/netlayer"

// nodeSum is that of embedded files, which cannot change.
var nodeSum = sync.OnceValues(func() (string, error) { return sourceSum(netlayer.NodeSource()) })

// nodeRecipe names netlayer-node by its source, which is all that can change it.
func nodeRecipe() (recipe, error) {
	sum, err := nodeSum()
	if err != nil {
		return recipe{}, err
	}
	return recipe{
		name: nodeName, binaries: []string{nodeName}, source: defaultSource,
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
