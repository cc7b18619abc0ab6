package image

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/containers/image/v5/oci/layout"
	"github.com/containers/image/v5/pkg/blobinfocache/none"
	"github.com/containers/image/v5/types"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

// layoutDir is an open OCI layout. containers/image stores the blobs, but it would
// rewrite index.json in place, and a full disk would then cost every tag.
type layoutDir struct {
	types.ImageDestination
	dir       string
	temporary *fsutil.Scratch
	progress  *progress.Reporter
	// index was read from the file that indexFile describes, if that is not nil.
	index     layoutIndex
	indexFile os.FileInfo
	// queue holds the tags that writeIndex will move.
	queue []tagMove
}

// tagMove gives a tag, which may be empty, to a manifest that is stored.
type tagMove struct {
	tag, layerName string
	top            v1.Descriptor
}

func (c *Client) openLayout(ctx context.Context, dir string) (*layoutDir, error) {
	t := &layoutDir{dir: dir, progress: c.progress}
	err := t.readIndex()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	if t.temporary, err = fsutil.NewScratch(dir); err != nil {
		return nil, err
	}
	if err := t.open(ctx, c); err != nil {
		return nil, err
	}
	return t, nil
}

// open gives containers/image the temporary directory for a layout, so that its
// partial files go there, and only complete blobs reach the real one.
func (t *layoutDir) open(ctx context.Context, c *Client) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, t.temporary.Close())
		}
	}()
	dir, err := c.withoutColon(t.temporary.Path)
	if err != nil {
		return err
	}
	ref, err := layout.NewReference(dir, "")
	if err != nil {
		return err
	}
	t.ImageDestination, err = ref.NewImageDestination(ctx, &types.SystemContext{
		OCISharedBlobDirPath: filepath.Join(t.dir, v1.ImageBlobsDir),
	})
	return err
}

func (t *layoutDir) Close() error {
	return errors.Join(t.ImageDestination.Close(), t.temporary.Close())
}

func (t *layoutDir) stage(ctx context.Context, manifest document) error {
	info := types.BlobInfo{Digest: manifest.digest(), Size: int64(len(manifest.data))}
	_, err := t.PutBlob(ctx, bytes.NewReader(manifest.data), info, none.NoCache, false)
	return err
}

// readIndex parses index.json only if it has changed, as it has an entry for each image.
func (t *layoutDir) readIndex() (err error) {
	file, _ := os.Stat(filepath.Join(t.dir, v1.ImageIndexFile)) // Reading it gives the error.
	if old := t.indexFile; file != nil && old != nil &&
		os.SameFile(file, old) && file.Size() == old.Size() && file.ModTime().Equal(old.ModTime()) {
		return nil
	}
	t.indexFile = nil
	if t.index, err = dirFiles(t.dir).index(); err == nil {
		t.indexFile = file
	}
	return err
}

func (t *layoutDir) previous(ctx context.Context, tag, layerName string) (previous, error) {
	if err := t.readIndex(); err != nil {
		return previous{}, err
	}
	return dirFiles(t.dir).previousOf(ctx, t.index, tag, layerName)
}

// canQueue reports whether a destination's tag can move in one step with the queue. t may be nil.
func (t *layoutDir) canQueue(dest destination) bool {
	return t != nil && dest.transport == imageref.Layout && dest.path == t.dir &&
		!slices.ContainsFunc(t.queue, func(move tagMove) bool { return move.tag == dest.tag })
}

// writeIndex empties the queue, and moves all of its tags or none. t may be nil.
func (t *layoutDir) writeIndex(ctx context.Context) error {
	if t == nil || len(t.queue) == 0 {
		return nil
	}
	moves := t.queue
	t.queue = nil
	if err := ctx.Err(); err != nil {
		return err
	}
	// Jobs that run side by side must not lose each other's tags.
	lock, err := os.Open(t.dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := fsutil.Lock(ctx, lock, nil); err != nil {
		return err
	}

	// A file's size and time are too weak a proof that no tag would be lost.
	t.indexFile = nil
	files := dirFiles(t.dir)
	index, err := files.index()
	if err != nil {
		return err
	}
	var added []v1.Descriptor
	replaced := map[int]bool{}
	for _, move := range moves {
		for _, position := range files.replaced(ctx, index, move.tag, move.layerName) {
			replaced[position] = true
		}
		if move.tag != "" {
			move.top.Annotations = map[string]string{v1.AnnotationRefName: move.tag}
		}
		added = append(added, move.top)
	}
	if slices.ContainsFunc(moves, func(move tagMove) bool { return move.tag == "" }) &&
		len(index.Manifests)-len(replaced)+len(added) > 1 {
		t.progress.Printf("warning: %q holds other images too, so this one cannot be read by the directory's name "+
			"alone; give it a tag", t.dir)
	}
	text, err := index.with(added, replaced)
	if err != nil {
		return err
	}
	err = fsutil.WriteFileFrom(filepath.Join(t.dir, v1.ImageLayoutFile), func(w io.Writer) error {
		return json.NewEncoder(w).Encode(v1.ImageLayout{Version: v1.ImageLayoutVersion})
	})
	if err != nil {
		return err
	}
	return fsutil.WriteFile(filepath.Join(t.dir, v1.ImageIndexFile), text)
}

// layoutTarget is one tag of a layout, which stays open for the next.
type layoutTarget struct {
	*layoutDir
	tag, layerName string
}

func (t layoutTarget) Close() error { return nil }

// commit only queues the tag.
func (t layoutTarget) commit(ctx context.Context, top document) error {
	if err := t.stage(ctx, top); err != nil {
		return err
	}
	t.queue = append(t.queue, tagMove{t.tag, t.layerName, top.descriptor()})
	return nil
}

// archiveTarget gathers a layout beside the archive, which it replaces at the very end.
type archiveTarget struct {
	*layoutDir
	path, tag string
}

func (c *Client) openArchive(ctx context.Context, dest destination) (*archiveTarget, error) {
	if info, err := os.Stat(dest.path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", dest.path)
	}
	temporary, err := fsutil.NewScratch(filepath.Dir(dest.path))
	if err != nil {
		return nil, err
	}
	staging := &layoutDir{dir: temporary.Path, temporary: temporary, progress: c.progress}
	return &archiveTarget{staging, dest.path, dest.tag}, staging.open(ctx, c)
}

func (t *archiveTarget) commit(ctx context.Context, top document) error {
	if err := (layoutTarget{layoutDir: t.layoutDir, tag: t.tag}).commit(ctx, top); err != nil {
		return err
	}
	if err := t.writeIndex(ctx); err != nil {
		return err
	}
	return fsutil.WriteFileFrom(t.path, func(w io.Writer) error { return archiveDir(ctx, w, os.DirFS(t.dir)) })
}

// archiveDir is tar.Writer.AddFS without the owners and times of this machine.
func archiveDir(ctx context.Context, w io.Writer, dir fs.FS) error {
	archive := tar.NewWriter(w)
	err := fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: info.Size()}); err != nil {
			return err
		}
		file, err := dir.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(archive, transport.Watch(ctx, file))
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}
