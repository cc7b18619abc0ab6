package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/containers/image/v5/pkg/compression"

	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
	// smallLayer is the most that is fetched speculatively, to look for a file.
	smallLayer = 1 << 20
	// maxFile is the most that ReadFiles holds of one file.
	maxFile = 64 << 20
)

// Visitor is given an entry of an image, by its clean and absolute path. If the
// connection is lost while it reads, it is given the same entry again.
type Visitor = func(path string, header *tar.Header, content io.Reader) error

// Walk visits each entry that the image's file system would hold, top layer
// first. A layer is verified at its end: trust what was read only if Walk succeeds.
func (img *Image) Walk(ctx context.Context, visit Visitor) error {
	return img.walk(ctx, img.layers, visit, func() bool { return false })
}

// ReadFiles returns regular files of at most 64 MiB, by their absolute paths. It
// is meant for the files of netlayer's networks group, and finds those without
// fetching a large layer unless the image has been squashed. The error for a
// missing file is fs.ErrNotExist.
func (img *Image) ReadFiles(ctx context.Context, paths ...string) (map[string][]byte, error) {
	small := slices.DeleteFunc(slices.Clone(img.layers), func(layer blob) bool { return layer.Size > smallLayer })
	files, err := img.readFiles(ctx, small, paths)
	if !errors.Is(err, fs.ErrNotExist) {
		return files, err
	}
	if img.hasNetlayer() {
		return img.readFiles(ctx, img.layers, paths)
	}
	return img.readFiles(ctx, img.copiedLayers(), paths)
}

func (img *Image) readFiles(ctx context.Context, layers []blob, paths []string) (map[string][]byte, error) {
	files := map[string][]byte{}
	missing := func() int {
		return slices.IndexFunc(paths, func(name string) bool { return files[name] == nil })
	}
	err := img.walk(ctx, layers, func(name string, header *tar.Header, content io.Reader) (err error) {
		if header.Typeflag != tar.TypeReg || !slices.Contains(paths, name) {
			return nil
		}
		if header.Size > maxFile {
			return fmt.Errorf("%s is larger than %d MiB", name, maxFile>>20)
		}
		files[name], err = io.ReadAll(content)
		return err
	}, func() bool { return missing() < 0 })
	if err != nil {
		return nil, err
	}
	if i := missing(); i >= 0 {
		return nil, fmt.Errorf("read %s in %s: %w", paths[i], img.name, fs.ErrNotExist)
	}
	return files, nil
}

func (img *Image) walk(ctx context.Context, layers []blob, visit Visitor, done func() bool) error {
	// seen paths are settled, and covered ones hide all that lower layers hold beneath them.
	seen, covered := map[string]bool{}, map[string]bool{}
	for _, layer := range slices.Backward(layers) {
		removes, covers := map[string]bool{}, map[string]bool{}
		entry := func(name string, header *tar.Header, content io.Reader) error {
			dir, base := path.Dir(name), path.Base(name)
			switch removed, isWhiteout := strings.CutPrefix(base, whiteoutPrefix); {
			case base == opaqueWhiteout:
				covers[dir] = true
			case isWhiteout:
				removes[path.Join(dir, removed)], covers[path.Join(dir, removed)] = true, true
			case !seen[name] && !beneath(covered, name):
				if err := visit(name, header, content); err != nil {
					return err
				}
				seen[name] = true
				if header.Typeflag != tar.TypeDir {
					covers[name] = true
				}
			}
			return nil
		}
		err := img.client.retrier.Do(ctx, func(ctx context.Context) error { return readLayer(ctx, layer, entry) })
		if err != nil {
			return fmt.Errorf("read layer %s of %s: %w", layer.Digest, img.name, err)
		}
		if done() {
			break
		}
		maps.Copy(seen, removes)
		maps.Copy(covered, covers)
	}
	return nil
}

func beneath(dirs map[string]bool, name string) bool {
	for name != "/" {
		if name = path.Dir(name); dirs[name] {
			return true
		}
	}
	return false
}

func readLayer(ctx context.Context, layer blob, visit Visitor) error {
	stream, err := layer.read(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	plain, _, err := compression.AutoDecompress(transport.Watch(ctx, stream))
	if err != nil {
		return err
	}
	defer plain.Close()
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if err == io.EOF {
			// The digest is checked only at the end of the stream.
			_, err := io.Copy(io.Discard, struct{ io.Reader }{plain})
			return err
		}
		if err != nil {
			return err
		}
		if err := visit(path.Join("/", header.Name), header, archive); err != nil {
			return err
		}
	}
}
