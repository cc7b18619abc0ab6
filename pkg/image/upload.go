package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/pkg/blobinfocache/none"
	"github.com/containers/image/v5/types"
	"github.com/docker/go-units"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

// parallelBlobs is as many as podman sends at once.
const parallelBlobs = 6

// parallelQueries is the limit for blobs that have few bytes or none to send. containers/image keeps two
// connections open, and a further one is worth its handshake only if it has several requests to make.
func parallelQueries(blobs int) int { return min(max(blobs/8, 2), parallelBlobs) }

// upload sends blobs to one target.
type upload struct {
	*Client
	target    target
	transport string
	// repository is nil unless the target is in a registry.
	repository reference.Named
	presence   *presence
}

// openUpload's caller must close the target.
func (b *batch) openUpload(ctx context.Context, dest destination, layerName string) (upload, error) {
	b.enter(dest)
	u := upload{Client: b.Client, transport: dest.transport, presence: b.presence}
	if dest.transport == imageref.Registry {
		u.repository = dest.ref.DockerReference()
	}
	err := b.retrier.Do(ctx, func(ctx context.Context) (err error) {
		u.target, err = b.openTarget(ctx, dest, layerName)
		return err
	})
	return u, err
}

func (u upload) commit(ctx context.Context, top document) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Only a registry's errors can be transient.
	if u.transport != imageref.Registry {
		return u.target.commit(ctx, top)
	}
	return u.retrier.Do(ctx, func(ctx context.Context) error { return u.target.commit(ctx, top) })
}

// image sends an image's blobs and returns its manifest.
func (u upload) image(ctx context.Context, image draft) (document, error) {
	descriptors, err := u.all(ctx, append(slices.Clone(image.layers), image.config()))
	if err != nil {
		return document{}, err
	}
	return image.manifest(descriptors[:len(image.layers)])
}

// hasAll reports whether the target has each of the layers.
func (u upload) hasAll(ctx context.Context, layers []v1.Descriptor) (bool, error) {
	var incomplete atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	layers = slices.DeleteFunc(slices.Clone(layers), u.presence.has)
	group.SetLimit(parallelQueries(len(layers)))
	for _, layer := range layers {
		group.Go(func() error {
			return u.retrier.Do(ctx, func(ctx context.Context) error {
				present, err := u.reuse(ctx, blob{Descriptor: layer})
				if err == nil && !present {
					incomplete.Store(true)
				}
				return err
			})
		})
	}
	err := group.Wait()
	return err == nil && !incomplete.Load(), err
}

// all returns how the target knows each blob.
func (u upload) all(ctx context.Context, blobs []blob) ([]v1.Descriptor, error) {
	descriptors := make([]v1.Descriptor, len(blobs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBlobs)
	if u.repository != nil && !slices.ContainsFunc(blobs, func(b blob) bool {
		return b.Size > smallLayer && !u.locations.Has(u.repository, b.Digest)
	}) {
		group.SetLimit(parallelQueries(len(blobs)))
	}
	// One layer is compressed at a time, and one that waited for the lock would seem stalled.
	if slices.ContainsFunc(blobs, func(b blob) bool { return b.unpacked }) {
		group.SetLimit(1)
	}
	// netlayer's layers come last, and are most often the ones with bytes to send.
	for i, b := range slices.Backward(blobs) {
		if !b.unpacked && u.presence.has(b.Descriptor) {
			descriptors[i] = b.Descriptor
			continue
		}
		group.Go(func() error {
			err := u.retrier.Do(ctx, func(ctx context.Context) (err error) {
				descriptors[i], err = u.one(ctx, b)
				return err
			})
			if err != nil {
				return fmt.Errorf("send %s: %w", b.title(), err)
			}
			return nil
		})
	}
	return descriptors, group.Wait()
}

func (u upload) one(ctx context.Context, b blob) (v1.Descriptor, error) {
	// containers-storage would only unpack it again.
	if b.unpacked && u.transport != imageref.Storage {
		return u.repack(ctx, b)
	}
	if b.unpacked {
		b.Descriptor = v1.Descriptor{MediaType: v1.MediaTypeImageLayer, Digest: b.diffID, Size: b.unpackedSize}
	}
	if present, err := u.reuse(ctx, b); present || err != nil {
		return b.Descriptor, err
	}
	stream, err := b.read(ctx)
	if err != nil {
		return v1.Descriptor{}, err
	}
	defer stream.Close()
	put := func() error {
		info := types.BlobInfo{Digest: b.Digest, Size: b.Size}
		content := transport.Watch(ctx, stream)
		known := u.locations.Cache(u.repository, b.Descriptor, nil)
		stored, err := u.target.PutBlob(ctx, content, info, known, b.isConfig())
		// PutBlob sends nothing to a server that claims to have the blob, as a login page does of everything.
		if err == nil && u.transport == imageref.Registry && stored.Size > 0 && stored.Size != b.Size {
			return fmt.Errorf("the server claims to have it already, with %d bytes instead of %d; "+
				"see that a registry answers there, not a proxy's own page", stored.Size, b.Size)
		}
		if err == nil {
			u.found(b.Descriptor)
		}
		return err
	}
	if b.diffID == "" { // Only layers get a progress line.
		return b.Descriptor, put()
	}
	label := fmt.Sprintf("Sending %s (%s)", b.title(), units.HumanSize(float64(b.Size)))
	if b.Size <= smallLayer {
		u.progress.Printf("%s", label)
		return b.Descriptor, put()
	}
	return b.Descriptor, u.progress.Step(label, put)
}

// reuse reports whether the target has the blob, or could mount it.
func (u upload) reuse(ctx context.Context, b blob) (bool, error) {
	if u.presence.has(b.Descriptor) {
		return true, nil
	}
	present, found, err := u.target.TryReusingBlob(ctx, types.BlobInfo{Digest: b.Digest, Size: b.Size},
		u.locations.Cache(u.repository, b.Descriptor, b.repository), false)
	// A blob of another size is what a crash left in a layout.
	if present = present && found.Size == b.Size; present {
		u.found(b.Descriptor)
	}
	return present, err
}

// found notes that the target has a blob.
func (u upload) found(b v1.Descriptor) {
	u.presence.add(b)
	if u.repository != nil {
		u.locations.Add(u.repository, b.Digest)
	}
}

// repack sends a layer whose compressed bytes the source has not kept. If the
// target has those, the layer keeps its digest and devices need not fetch it again.
func (u upload) repack(ctx context.Context, b blob) (v1.Descriptor, error) {
	if b.MediaType != v1.MediaTypeImageLayer {
		if present, err := u.reuse(ctx, b); present || err != nil {
			return b.Descriptor, err
		}
	}
	u.cache.Lock()
	defer u.cache.Unlock()
	key := compressedKey(b.diffID)
	if known, ok := u.cache.lookup(key); ok {
		if present, err := u.reuse(ctx, blob{Descriptor: known.descriptor()}); present || err != nil {
			return known.descriptor(), err
		}
	}
	stream, err := b.read(ctx)
	if err != nil {
		return v1.Descriptor{}, err
	}
	defer stream.Close()

	var layer packed
	var compressing errgroup.Group
	reader, writer := io.Pipe()
	compressing.Go(func() (err error) {
		layer, err = compress(writer, func(w io.Writer) error {
			_, err := io.Copy(w, transport.Watch(ctx, stream))
			return err
		})
		writer.CloseWithError(err)
		return err
	})
	err = u.progress.Step("Compressing and sending "+b.title(), func() error {
		_, err := u.target.PutBlob(ctx, reader, types.BlobInfo{Size: -1}, none.NoCache, false)
		return err
	})
	reader.Close()
	if err := cmp.Or(err, compressing.Wait()); err != nil {
		return v1.Descriptor{}, err
	}
	u.found(layer.descriptor())
	return layer.descriptor(), u.cache.saveRecord(key, layer)
}

func (b blob) isConfig() bool { return b.MediaType == v1.MediaTypeImageConfig }

func (b blob) title() string {
	switch {
	case b.group != "":
		return "the " + b.group + " layer"
	case b.isConfig():
		return "the config"
	case b.MediaType == payloadMediaType:
		return "the signature"
	default:
		return "the base's layer " + b.Digest.Encoded()[:12]
	}
}
