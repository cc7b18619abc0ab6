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
	"syscall"

	"github.com/containers/image/v5/oci/layout"
	"github.com/containers/image/v5/pkg/blobinfocache/none"
	"github.com/containers/image/v5/types"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/atomicfile"
)

// layoutTarget is an OCI layout. containers/image stores the blobs, but it would
// rewrite index.json in place, and a full disk would then cost every tag.
type layoutTarget struct {
	types.ImageDestination
	dir, tag string
}

func openLayout(ctx context.Context, dir, tag string) (*layoutTarget, error) {
	ref, err := layout.NewReference(dir, tag)
	if err != nil {
		return nil, err
	}
	blobs, err := ref.NewImageDestination(ctx, nil)
	if err != nil {
		return nil, err
	}
	return &layoutTarget{blobs, dir, tag}, nil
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
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) // Some network file systems have no such lock.

	path := filepath.Join(t.dir, v1.ImageIndexFile)
	index := v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &index)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read %s: %w", path, err)
	}
	entry := top.descriptor()
	if t.tag != "" {
		entry.Annotations = map[string]string{v1.AnnotationRefName: t.tag}
	}
	index.Manifests = append(slices.DeleteFunc(index.Manifests, func(old v1.Descriptor) bool {
		return old.Annotations[v1.AnnotationRefName] == t.tag
	}), entry)

	err = atomicfile.Write(filepath.Join(t.dir, v1.ImageLayoutFile), func(w io.Writer) error {
		return json.NewEncoder(w).Encode(v1.ImageLayout{Version: v1.ImageLayoutVersion})
	})
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(index) })
}

// archiveTarget gathers a layout beside the archive, which it replaces at the very end.
type archiveTarget struct {
	*layoutTarget
	path string
}

func openArchive(ctx context.Context, path, tag string) (*archiveTarget, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), ".netlayer-")
	if err != nil {
		return nil, err
	}
	staging, err := openLayout(ctx, dir, tag)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &archiveTarget{staging, path}, nil
}

func (t *archiveTarget) Close() error {
	return errors.Join(t.layoutTarget.Close(), os.RemoveAll(t.dir))
}

func (t *archiveTarget) commit(ctx context.Context, top document) error {
	if err := t.layoutTarget.commit(ctx, top); err != nil {
		return err
	}
	return atomicfile.Write(t.path, func(w io.Writer) error { return archiveFolder(ctx, w, os.DirFS(t.dir)) })
}

// archiveFolder is tar.Writer.AddFS without the owners and times of this machine.
func archiveFolder(ctx context.Context, w io.Writer, folder fs.FS) error {
	archive := tar.NewWriter(w)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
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
		file, err := folder.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(archive, watched{ctx, file})
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}
