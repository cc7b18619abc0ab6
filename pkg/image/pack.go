package image

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/internal/splice"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
	"github.com/netlayer/netlayer/pkg/layer"
)

// tarFormat changes whenever a large group would give other bytes for the same files.
const tarFormat = "2"

// Pack compresses a layer's groups as a publication does, and describes the result.
func (c *Client) Pack(ctx context.Context, l *layer.Layer) ([]Blob, error) {
	layers, err := c.pack(ctx, l)
	return describe(layers), err
}

func (c *Client) pack(ctx context.Context, l *layer.Layer) ([]blob, error) {
	layers, errs := make([]blob, len(l.Groups)), make([]error, len(l.Groups))
	var running sync.WaitGroup
	for i, group := range l.Groups {
		if !isCarried(group) {
			if layers[i], errs[i] = c.packGroup(ctx, group); errs[i] != nil {
				break
			}
			continue
		}
		key := groupKey(group)
		if c.carried[key] == nil {
			c.carried[key] = sync.OnceValues(func() (blob, error) { return c.packCarried(ctx, key, group) })
		}
		pack := c.carried[key]
		running.Go(func() { layers[i], errs[i] = pack() })
	}
	running.Wait()
	for i, group := range l.Groups {
		if errs[i] != nil {
			clear(c.carried)
			return nil, fmt.Errorf("compress the %s layer: %w", group.Name, errs[i])
		}
		layers[i].group = group.Name
	}
	return layers, nil
}

func groupKey(group layer.Group) string {
	return compressedKey(digest.FromString(tarFormat + group.Digest()))
}

func (c *Client) packGroup(ctx context.Context, group layer.Group) (blob, error) {
	var size int64
	for _, file := range group.Files {
		size += file.Size
	}
	// A small group is quickly made, and the cache would keep every edit of a NAD.
	if size <= smallLayer {
		return compressInMemory(func(w io.Writer) error { return splice.WriteTar(w, tarEntries(ctx, group)) })
	}
	key := groupKey(group)
	// Each publication keeps its groups, in case the cache proves damaged, so equal ones share their memory.
	if known := c.groups[key]; reflect.DeepEqual(known, group) {
		group = known
	}
	c.groups[key] = group
	return c.cache.layer(ctx, key, func(ctx context.Context, out, plain io.Writer) error {
		return c.progress.Step("Compressing the "+group.Name+" layer", func() error {
			return splice.Write(out, plain, tarEntries(ctx, group))
		})
	})
}

func tarEntries(ctx context.Context, group layer.Group) []splice.Entry {
	all := make([]splice.Entry, len(group.Files))
	for i, file := range group.Files {
		all[i] = splice.Entry{
			Header: header(file), Ready: readyPiece(file),
			Content: func(w io.Writer) error { return writeContent(ctx, w, file) },
		}
	}
	return all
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
