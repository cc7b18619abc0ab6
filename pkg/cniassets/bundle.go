package cniassets

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/netlayer/netlayer/internal/carried"
	"github.com/netlayer/netlayer/internal/splice"
	"github.com/netlayer/netlayer/pkg/cniassets/internal/unpack"
)

// A bundle is a tar.gz of the index, and then of each file as blobs/SHA256.
// The index comes first so that a warm cache need read no further.
const (
	bundleFormat    = 1
	bundleIndexName = "netlayer-bundle.json"
	bundleBlobs     = "blobs/"
)

type bundleIndex struct {
	Format int           `json:"format"`
	Go     string        `json:"go"`
	Assets []bundleAsset `json:"assets"`
}

// bundleAsset keeps each binary's licences apart, so that a layer is the same
// however many other plugins its bundle holds.
type bundleAsset struct {
	Name    string   `json:"name"`
	Arch    string   `json:"arch"`
	Source  string   `json:"source"`
	Version string   `json:"version,omitempty"`
	Records []record `json:"binaries"`
	// Go is the compiler, if it is not the index's.
	Go string `json:"go,omitempty"`
}

// WriteBundle obtains what the request needs for each of the architectures,
// whatever its Arch, and writes the archive that Request.Bundle reads. Assets
// that the spec names by path are left out: they are kept with the spec.
func WriteBundle(ctx context.Context, w io.Writer, req Request, architectures []string) error {
	index, err := newBundleIndex(ctx, req, architectures)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(index, "", " ")
	if err != nil {
		return err
	}
	entries := []splice.Entry{bundleEntry(ctx, bundleIndexName, textFile(bundleIndexName, string(text)))}
	files := index.files(func(bundleAsset) bool { return true })
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entries = append(entries, bundleEntry(ctx, name, files[name]))
	}
	return splice.Write(w, nil, entries)
}

func bundleEntry(ctx context.Context, name string, file File) splice.Entry {
	return splice.Entry{
		Header:  &tar.Header{Name: name, Size: file.Size, Mode: 0o644, ModTime: time.Unix(0, 0)},
		Content: file.writer(ctx), Ready: carried.Find(file.SHA256),
	}
}

func newBundleIndex(ctx context.Context, req Request, architectures []string) (*bundleIndex, error) {
	index := &bundleIndex{Format: bundleFormat}
	var batch Batch
	for _, arch := range slices.Compact(slices.Sorted(slices.Values(architectures))) {
		req.Arch = arch
		set, recipes, err := batch.obtain(ctx, req)
		if err != nil {
			return nil, err
		}
		index.Go = set.Go
		assets := set.Assets()
		for i, r := range recipes {
			if r.table.Path == "" {
				index.Assets = append(index.Assets, bundleAsset{
					r.name, arch, r.source, r.version, r.records, assets[i].Go,
				})
			}
		}
	}
	return index, nil
}

// files lists the files of the chosen assets, by their names in the bundle.
func (index *bundleIndex) files(chosen func(bundleAsset) bool) map[string]File {
	files := map[string]File{}
	for _, asset := range index.Assets {
		if !chosen(asset) {
			continue
		}
		for _, rec := range asset.Records {
			for _, file := range rec.files() {
				files[bundleBlobs+file.SHA256] = *file
			}
		}
	}
	return files
}

// walkBundle takes the archive, or a directory that it was unpacked into.
func walkBundle(ctx context.Context, name string, visit func(unpack.Entry) error) error {
	files := func(e unpack.Entry) error {
		if e.Link != "" {
			return nil
		}
		return visit(e)
	}
	if isDir(name) {
		return unpack.Dir(ctx, name)(files)
	}
	file, err := openRegular(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return unpack.Archive(ctx, file)(files)
}

func readBundleIndex(ctx context.Context, name string) (*bundleIndex, error) {
	var index *bundleIndex
	err := walkBundle(ctx, name, func(e unpack.Entry) error {
		if e.Name != bundleIndexName {
			return nil
		}
		content, err := e.Open()
		if err != nil {
			return err
		}
		defer content.Close()
		if err := json.NewDecoder(io.LimitReader(content, 4*maxText)).Decode(&index); err != nil {
			return err
		}
		return fs.SkipAll
	})
	switch {
	case err != nil && !errors.Is(err, fs.SkipAll):
		return nil, err
	case index == nil:
		return nil, fmt.Errorf("it holds no %s", bundleIndexName)
	case index.Format != bundleFormat:
		return nil, fmt.Errorf("it has format %d, and this netlayer reads format %d", index.Format, bundleFormat)
	}
	return index, index.validate()
}

// validate refuses names that would put a file elsewhere in the layer.
func (index *bundleIndex) validate() error {
	for _, asset := range index.Assets {
		for _, rec := range asset.Records {
			for _, file := range rec.files() {
				if !fs.ValidPath(file.Name) || file.Name == "." || !hexDigest().MatchString(file.SHA256) {
					return fmt.Errorf("it lists the impossible file %q", file.Name)
				}
			}
		}
	}
	return nil
}
