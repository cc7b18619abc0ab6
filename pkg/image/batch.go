package image

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/imageref"
)

// PublishAll is [Publication.Publish] for each of the client's publications in turn. It asks a repository or a layout
// for each blob once, and moves a layout's tags in groups. onPublished, which may be nil, is called for each image
// once its tag has moved, and its error stops the work. The digests are returned with an error too, as far as they go.
func (c *Client) PublishAll(
	ctx context.Context, publications []*Publication, onPublished func(index int, digest string) error,
) (digests []string, err error) {
	b := &batch{Client: c}
	defer b.closeLayout()
	counter := c.progress.Count("Publishing the images", len(publications))
	defer counter.End()
	var waiting []string
	settle := func() error {
		first, moved := len(digests), waiting
		waiting = nil
		if err := b.layout.writeIndex(ctx); err != nil {
			return fmt.Errorf("publish %s: %w", publications[first].name, err)
		}
		digests = append(digests, moved...)
		for i := first; i < len(digests) && onPublished != nil; i++ {
			if err := counter.Aside(func() error { return onPublished(i, digests[i]) }); err != nil {
				return err
			}
		}
		return nil
	}
	for i, p := range publications {
		top, err := p.publish(ctx, b)
		if err != nil {
			err = fmt.Errorf("publish %s: %w", p.name, err)
			if ctx.Err() == nil {
				err = errors.Join(err, settle())
			}
			return digests, err
		}
		waiting = append(waiting, top.digest().String())
		counter.Add()
		// An index is written whole, so the groups grow with it, and the work stays linear.
		if len(waiting) < len(digests)/2 && i+1 < len(publications) &&
			b.layout.canQueue(publications[i+1].destination) {
			continue
		}
		if err := settle(); err != nil {
			return digests, err
		}
	}
	return digests, nil
}

// batch is what one call learns of its destinations. It ends with the call, as a registry may later delete a blob.
type batch struct {
	*Client
	// layout is open while the destinations are in it, and else nil.
	layout   *layoutDir
	presence *presence
}

// enter forgets what does not apply to the destination.
func (b *batch) enter(dest destination) {
	if b.presence != nil && b.presence.place == dest.place() && dest.place() != "" {
		return
	}
	b.closeLayout()
	b.presence = &presence{place: dest.place(), sizes: map[digest.Digest]int64{}}
}

func (b *batch) closeLayout() {
	if b.layout != nil {
		_ = b.layout.Close() // It holds only a scratch directory, which a later run sweeps.
		b.layout = nil
	}
}

// place names the repository or layout whose tags share their blobs. It is empty for an archive, which is made
// anew, and for containers-storage, which takes a layer into an image only when it is asked for it.
func (d destination) place() string {
	switch d.transport {
	case imageref.Registry:
		return imageref.RegistryPrefix + d.ref.DockerReference().Name()
	case imageref.Layout:
		return d.transport + ":" + d.path
	}
	return ""
}

// presence holds the blobs that a place is known to have.
type presence struct {
	place string
	mu    sync.Mutex
	sizes map[digest.Digest]int64
}

func (p *presence) add(b v1.Descriptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.place != "" {
		p.sizes[b.Digest] = b.Size
	}
}

func (p *presence) has(b v1.Descriptor) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	size, known := p.sizes[b.Digest]
	return known && size == b.Size
}
