package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/containers/image/v5/docker"
	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/oci/layout"
	"github.com/containers/image/v5/transports"
	"github.com/containers/image/v5/types"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/imageref"
)

// destination is a place to publish to, parsed and not yet touched.
type destination struct {
	transport string
	ref       types.ImageReference
	// path and tag are those of an OCI layout or archive.
	path, tag string
}

func (d destination) String() string {
	switch d.transport {
	case imageref.Archive: // It is replaced whole, whatever the tag.
		return d.transport + ":" + filepath.Clean(d.path)
	case imageref.Layout:
		return strings.TrimSuffix(d.transport+":"+filepath.Clean(d.path)+":"+d.tag, ":")
	default:
		return transports.ImageName(d.ref)
	}
}

func (c *Client) parseDestination(name string) (destination, error) {
	if err := refuseCredentials(name); err != nil {
		return destination{}, err
	}
	dest, err := c.parseTransport(name)
	if err != nil {
		return dest, fmt.Errorf("publish %s: %w", name, err)
	}
	return dest, nil
}

func (c *Client) parseTransport(name string) (dest destination, err error) {
	transport, rest := imageref.SplitTransport(name)
	dest.transport = transport
	switch transport {
	case imageref.Registry:
		var named reference.Named
		if named, err = c.parseRegistryName(name); err != nil {
			return dest, err
		}
		if _, ok := named.(reference.Digested); ok {
			return dest, errors.New("a destination takes a tag, not a digest")
		}
		dest.ref, err = docker.NewReference(named)
	case imageref.Storage:
		dest.ref, err = parseStorage(rest)
	case imageref.Layout, imageref.Archive:
		dest.path, dest.tag = splitPath(rest)
		if dest.path == "" || strings.HasPrefix(dest.tag, "@") {
			return dest, fmt.Errorf("write %s:PATH or %[1]s:PATH:TAG", transport)
		}
		// This checks only the tag, as the parent directories may not exist yet.
		_, err = layout.NewReference("/", dest.tag)
	default:
		err = fmt.Errorf("netlayer writes to a registry, oci, oci-archive or containers-storage, not to %s", transport)
	}
	return dest, err
}

// target is an open destination. Nothing that is put there has a name until commit.
type target interface {
	TryReusingBlob(context.Context, types.BlobInfo, types.BlobInfoCache, bool) (bool, types.BlobInfo, error)
	PutBlob(context.Context, io.Reader, types.BlobInfo, types.BlobInfoCache, bool) (types.BlobInfo, error)
	// stage stores a manifest under its digest alone.
	stage(context.Context, document) error
	// commit gives the name to a manifest.
	commit(context.Context, document) error
	Close() error
}

// document is a manifest or an index.
type document struct {
	mediaType string
	data      []byte
}

func (d document) digest() digest.Digest { return digest.FromBytes(d.data) }

func (d document) descriptor() v1.Descriptor {
	return v1.Descriptor{MediaType: d.mediaType, Digest: d.digest(), Size: int64(len(d.data))}
}

// openTarget needs the name of the layer only to find what it replaces in a layout with no tag.
func (b *batch) openTarget(ctx context.Context, dest destination, layerName string) (target, error) {
	if dest.path != "" {
		if err := os.MkdirAll(filepath.Dir(filepath.Clean(dest.path)), 0o777); err != nil {
			return nil, err
		}
	}
	switch dest.transport {
	case imageref.Layout:
		if b.layout == nil {
			var err error
			if b.layout, err = b.openLayout(ctx, dest.path); err != nil {
				return nil, err
			}
		}
		return layoutTarget{b.layout, dest.tag, layerName}, nil
	case imageref.Archive:
		return b.openArchive(ctx, dest)
	}
	system, err := b.systemFor(dest.ref)
	if err != nil {
		return nil, err
	}
	opened, err := dest.ref.NewImageDestination(ctx, system)
	if err != nil {
		return nil, err
	}
	// This makes the first contact with a registry. A destination never forgets
	// that one failed, so it must happen here, where a retry opens a new one.
	if err := opened.SupportsSignatures(ctx); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return namedTarget{opened}, nil
}

// namedTarget is a registry or containers-storage, which both move a name in one step.
type namedTarget struct {
	types.ImageDestination
}

func (t namedTarget) stage(ctx context.Context, manifest document) error {
	return t.PutManifest(ctx, manifest.data, new(manifest.digest()))
}

func (t namedTarget) commit(ctx context.Context, top document) error {
	if err := t.PutManifest(ctx, top.data, nil); err != nil {
		return err
	}
	return t.Commit(ctx, committed{t.Reference(), top})
}

// committed is the types.UnparsedImage that Commit wants to see.
type committed struct {
	ref types.ImageReference
	document
}

func (c committed) Reference() types.ImageReference { return c.ref }

func (c committed) Manifest(context.Context) ([]byte, string, error) {
	return c.data, c.mediaType, nil
}

func (committed) Signatures(context.Context) ([][]byte, error) { return nil, nil }
