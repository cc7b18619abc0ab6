package image

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/pkg/image/internal/transport"
	"github.com/netlayer/netlayer/pkg/layer"
)

// tarFormat changes whenever writeGroup would give other bytes for the same files.
const tarFormat = "1"

// Pack compresses a layer's groups as a publication does, and describes the result.
func (c *Client) Pack(ctx context.Context, l *layer.Layer) ([]Blob, error) {
	layers, err := c.pack(ctx, l)
	return describe(layers), err
}

func (c *Client) pack(ctx context.Context, l *layer.Layer) ([]blob, error) {
	var layers []blob
	for _, group := range l.Groups {
		packed, err := c.packGroup(ctx, group)
		if err != nil {
			return nil, fmt.Errorf("compress the %s layer: %w", group.Name, err)
		}
		packed.group = group.Name
		layers = append(layers, packed)
	}
	return layers, nil
}

func (c *Client) packGroup(ctx context.Context, group layer.Group) (blob, error) {
	var size int64
	for _, file := range group.Files {
		size += file.Size
	}
	// A small group is quickly made, and the cache would keep every edit of a NAD.
	if size <= smallLayer {
		return compressInMemory(func(w io.Writer) error { return writeGroup(ctx, w, group) })
	}
	key := compressedKey(digest.FromString(tarFormat + group.Digest()))
	// Each publication keeps its groups, in case the cache proves damaged, so equal ones share their memory.
	if known := c.groups[key]; reflect.DeepEqual(known, group) {
		group = known
	}
	c.groups[key] = group
	return c.cache.layer(ctx, key, func(ctx context.Context, w io.Writer) error {
		return c.progress.Step("Compressing the "+group.Name+" layer", func() error {
			return writeGroup(ctx, w, group)
		})
	})
}

func writeGroup(ctx context.Context, w io.Writer, group layer.Group) error {
	archive := tar.NewWriter(w)
	for _, file := range group.Files {
		if err := archive.WriteHeader(header(file)); err != nil {
			return err
		}
		if file.Size > 0 {
			if err := writeContent(ctx, archive, file); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}

// header has no owner and no time, as ostree keeps no time.
func header(file layer.File) *tar.Header {
	h := &tar.Header{
		Typeflag: tar.TypeReg, Name: strings.TrimPrefix(file.Path, "/"), Mode: int64(file.Mode.Perm()), Size: file.Size,
	}
	switch file.Mode.Type() {
	case fs.ModeDir:
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
	case fs.ModeSymlink:
		h.Typeflag, h.Linkname = tar.TypeSymlink, file.Link
	}
	return h
}

// writeContent checks the content once more, since later runs trust the cache.
func writeContent(ctx context.Context, w io.Writer, file layer.File) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	want := digest.NewDigestFromEncoded(digest.SHA256, file.SHA256)
	if _, err := io.Copy(w, transport.Watch(ctx, transport.Verify(content, want))); err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	return nil
}
