package image

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

// cache keeps compressed layers. KEY holds a layer's digests and KEY.tar.gz its
// bytes, so a layer that the registry has is never even opened. Both are checked
// when read, and made again if they are wrong.
type cache struct {
	dir string
	// scratch takes over when dir cannot be written.
	scratch *fsutil.Scratch
	// One layer is compressed at a time: that uses several cores, and bounds the memory.
	sync.Mutex
}

func (c *cache) close() error { return c.scratch.Close() }

func (c *cache) dirs() []string {
	var dirs []string
	if c.dir != "" {
		dirs = append(dirs, c.dir)
	}
	if c.scratch != nil {
		dirs = append(dirs, c.scratch.Path)
	}
	return dirs
}

// record ends in its own checksum, since a wrong diffID would go into an image unnoticed.
func record(key string, layer packed) string {
	line := fmt.Sprintln(layer.digest, layer.diffID, layer.size)
	return line + digest.FromString(key+line).String() + "\n"
}

func (c *cache) lookup(key string) (packed, bool) {
	for _, dir := range c.dirs() {
		var layer packed
		data, _ := os.ReadFile(filepath.Join(dir, key))
		if _, err := fmt.Sscan(string(data), &layer.digest, &layer.diffID, &layer.size); err == nil &&
			string(data) == record(key, layer) {
			return layer, true
		}
	}
	return packed{}, false
}

func (c *cache) saveRecord(key string, layer packed) error {
	return c.write(key, func(w io.Writer) error {
		_, err := io.WriteString(w, record(key, layer))
		return err
	})
}

// mark notes that a check has passed. If it cannot, the check is made again.
func (c *cache) mark(key string) {
	_ = c.write(key, func(io.Writer) error { return nil })
}

func (c *cache) marked(key string) bool {
	return slices.ContainsFunc(c.dirs(), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, key))
		return err == nil
	})
}

func (c *cache) write(name string, write func(io.Writer) error) (err error) {
	if c.dir != "" && fsutil.WriteFileFrom(filepath.Join(c.dir, name), write) == nil {
		return nil
	}
	if c.scratch == nil {
		if c.scratch, err = fsutil.NewScratch(os.TempDir()); err != nil {
			return err
		}
	}
	return fsutil.WriteFileFrom(filepath.Join(c.scratch.Path, name), write)
}

// layerWriter is a packer that writes the same each time.
type layerWriter = func(ctx context.Context, out, plain io.Writer) error

// layer returns the layer under key, and compresses it if it is not there.
func (c *cache) layer(ctx context.Context, key string, write layerWriter) (_ blob, err error) {
	c.Lock()
	defer c.Unlock()
	layer, ok := c.lookup(key)
	if !ok {
		if layer, err = c.store(ctx, key, write); err != nil {
			return blob{}, err
		}
	}
	open := func(ctx context.Context) (io.ReadCloser, error) {
		if file, err := c.openIntact(key, layer.digest); err == nil {
			return file, nil
		}
		c.Lock()
		_, err := c.store(ctx, key, write)
		c.Unlock()
		if err != nil {
			return nil, err
		}
		return c.openIntact(key, layer.digest)
	}
	return blob{Descriptor: layer.descriptor(), diffID: layer.diffID, open: open}, nil
}

func (c *cache) store(ctx context.Context, key string, write layerWriter) (layer packed, err error) {
	err = c.write(key+".tar.gz", func(file io.Writer) (err error) {
		layer, err = measure(file, func(out, plain io.Writer) error { return write(ctx, out, plain) })
		return err
	})
	if err != nil {
		return packed{}, err
	}
	return layer, c.saveRecord(key, layer)
}

func (c *cache) openIntact(key string, want digest.Digest) (io.ReadCloser, error) {
	c.Lock()
	dirs := c.dirs()
	c.Unlock()
	for _, dir := range dirs {
		file, err := os.Open(filepath.Join(dir, key+".tar.gz"))
		if err != nil {
			continue
		}
		if got, err := digest.FromReader(file); err == nil && got == want {
			if _, err := file.Seek(0, io.SeekStart); err == nil {
				return file, nil
			}
		}
		file.Close()
	}
	return nil, fmt.Errorf("the cached layer %s: %w", key, transport.ErrCorrupt)
}
