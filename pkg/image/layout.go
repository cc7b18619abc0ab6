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

	"github.com/containers/image/v5/oci/layout"
	"github.com/containers/image/v5/pkg/blobinfocache/none"
	"github.com/containers/image/v5/types"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

// layoutTarget is an OCI layout. containers/image stores the blobs, but it would
// rewrite index.json in place, and a full disk would then cost every tag.
type layoutTarget struct {
	types.ImageDestination
	dir, tag, layerName string
	temporary           *fsutil.Scratch
	progress            *progress.Reporter
}

func (c *Client) openLayout(ctx context.Context, dest destination, layerName string) (*layoutTarget, error) {
	if _, err := dirFiles(dest.path).index(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dest.path, 0o755); err != nil {
		return nil, err
	}
	temporary, err := fsutil.NewScratch(dest.path)
	if err != nil {
		return nil, err
	}
	t := &layoutTarget{dir: dest.path, tag: dest.tag, layerName: layerName, temporary: temporary, progress: c.progress}
	return t, t.open(ctx, c)
}

// open gives containers/image the temporary directory for a layout, so that its
// partial files go there, and only complete blobs reach the real one.
func (t *layoutTarget) open(ctx context.Context, c *Client) (err error) {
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

func (t *layoutTarget) Close() error {
	return errors.Join(t.ImageDestination.Close(), t.temporary.Close())
}

func (t *layoutTarget) stage(ctx context.Context, manifest document) error {
	info := types.BlobInfo{Digest: manifest.digest(), Size: int64(len(manifest.data))}
	_, err := t.PutBlob(ctx, bytes.NewReader(manifest.data), info, none.NoCache, false)
	return err
}

func (t *layoutTarget) commit(ctx context.Context, top document) error {
	if err := t.stage(ctx, top); err != nil {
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

	files := dirFiles(t.dir)
	index, err := files.index()
	if err != nil {
		return err
	}
	entry, replaced := top.descriptor(), files.replaced(ctx, index, t.tag, t.layerName)
	if t.tag != "" {
		entry.Annotations = map[string]string{v1.AnnotationRefName: t.tag}
	} else if len(index.Manifests) > len(replaced) {
		t.progress.Printf("warning: %q holds other images too, so this one cannot be read by the directory's name "+
			"alone; give it a tag", t.dir)
	}
	text, err := index.with(entry, replaced)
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

// archiveTarget gathers a layout beside the archive, which it replaces at the very end.
type archiveTarget struct {
	*layoutTarget
	path string
}

func (c *Client) openArchive(ctx context.Context, dest destination) (*archiveTarget, error) {
	if info, err := os.Stat(dest.path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", dest.path)
	}
	temporary, err := fsutil.NewScratch(filepath.Dir(dest.path))
	if err != nil {
		return nil, err
	}
	staging := &layoutTarget{dir: temporary.Path, tag: dest.tag, temporary: temporary, progress: c.progress}
	return &archiveTarget{staging, dest.path}, staging.open(ctx, c)
}

func (t *archiveTarget) commit(ctx context.Context, top document) error {
	if err := t.layoutTarget.commit(ctx, top); err != nil {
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
