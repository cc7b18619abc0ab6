package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

var errForeignIndex = errors.New("its index.json is not the index of an OCI layout; name another directory")

// layoutFiles reads a file of an OCI layout.
type layoutFiles func(name string) ([]byte, error)

func dirFiles(dir string) layoutFiles {
	return func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, name)) }
}

// archiveFiles seeks past the layers, which containers/image would unpack.
func archiveFiles(archivePath string) layoutFiles {
	return func(name string) ([]byte, error) {
		file, err := os.Open(archivePath)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		for archive := tar.NewReader(file); ; {
			header, err := archive.Next()
			if err != nil {
				return nil, fs.ErrNotExist
			}
			if path.Clean(header.Name) == name {
				data, _ := io.ReadAll(io.LimitReader(archive, maxFile)) // What is cut short fails its check.
				return data, nil
			}
		}
	}
}

func (read layoutFiles) fetch(_ context.Context, wanted v1.Descriptor) ([]byte, error) {
	if wanted.Digest.Validate() != nil {
		return nil, transport.ErrCorrupt
	}
	data, err := read(path.Join(v1.ImageBlobsDir, wanted.Digest.Algorithm().String(), wanted.Digest.Encoded()))
	if err == nil && wanted.Digest.Algorithm().FromBytes(data) != wanted.Digest {
		return nil, transport.ErrCorrupt
	}
	return data, err
}

// layoutIndex is an index.json, with the text of all that netlayer does not change.
type layoutIndex struct {
	v1.Index
	keys    object
	entries []json.RawMessage
	// tags gives the positions of the entries that have each, in order.
	tags map[string][]int
}

// index is empty for a layout that does not exist yet.
func (read layoutFiles) index() (index layoutIndex, err error) {
	data, err := read(v1.ImageIndexFile)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = json.Marshal(v1.Index{
			Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex,
		})
	}
	if err != nil {
		return index, err
	}
	if json.Unmarshal(data, &index.Index) != nil || json.Unmarshal(data, &index.keys) != nil ||
		json.Unmarshal(index.keys["manifests"], &index.entries) != nil || len(index.entries) != len(index.Manifests) ||
		index.SchemaVersion != 2 || index.MediaType != "" && index.MediaType != v1.MediaTypeImageIndex {
		return index, errForeignIndex
	}
	index.tags = map[string][]int{}
	for i, entry := range index.Manifests {
		tag := entry.Annotations[v1.AnnotationRefName]
		index.tags[tag] = append(index.tags[tag], i)
	}
	return index, nil
}

// replaced lists the entries that a publication replaces. With no tag that is
// at most one: the last untagged image that has a layer of the same name.
func (read layoutFiles) replaced(ctx context.Context, index layoutIndex, tag, layerName string) []int {
	if tag != "" {
		return index.tags[tag]
	}
	for i, entry := range slices.Backward(index.Manifests) {
		if len(entry.Annotations) == 0 {
			old, _ := read.previous(ctx, entry) // What cannot be read stays.
			if len(old.images) > 0 && old.images[0].config.Config.Labels[device.NameLabel] == layerName {
				return []int{i}
			}
		}
	}
	return nil
}

func (read layoutFiles) previous(ctx context.Context, entry v1.Descriptor) (previous, error) {
	top, err := read.fetch(ctx, entry)
	if err != nil {
		return previous{}, err
	}
	return parsePrevious(ctx, top, read.fetch)
}

func (read layoutFiles) previousOf(ctx context.Context, index layoutIndex, tag, layerName string) (previous, error) {
	if positions := read.replaced(ctx, index, tag, layerName); len(positions) > 0 {
		return read.previous(ctx, index.Manifests[slices.Max(positions)])
	}
	return previous{}, nil
}

func previousInArchive(ctx context.Context, dest destination, layerName string) (previous, error) {
	read := archiveFiles(dest.path)
	switch index, err := read.index(); {
	case errors.Is(err, errForeignIndex): // An archive is replaced whole, whatever it holds.
		return previous{}, nil
	case err != nil:
		return previous{}, err
	case len(index.Manifests) == 1:
		return read.previous(ctx, index.Manifests[0])
	default:
		return read.previousOf(ctx, index, dest.tag, layerName)
	}
}

// with returns the text of the index with more entries, and without those at the replaced positions.
func (index layoutIndex) with(added []v1.Descriptor, replaced map[int]bool) ([]byte, error) {
	var entries []json.RawMessage
	for i, entry := range index.entries {
		if !replaced[i] {
			entries = append(entries, entry)
		}
	}
	for _, entry := range added {
		text, err := json.Marshal(entry)
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", v1.ImageIndexFile, err)
		}
		entries = append(entries, text)
	}
	if err := set(index.keys, "manifests", entries); err != nil {
		return nil, fmt.Errorf("encode %s: %w", v1.ImageIndexFile, err)
	}
	return json.Marshal(index.keys)
}
