package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/containers/image/v5/docker/reference"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/layer"
)

// Request says what to publish, and where.
type Request struct {
	// Base is the name of a bootc or ostree image. If it is empty, the layers are published alone.
	Base string
	// BaseDigest, if set, pins Base.
	BaseDigest string
	// Layers holds one layer for each architecture. Several make an index.
	Layers []*layer.Layer
	// Destination is a registry reference, or an oci, oci-archive or containers-storage name.
	Destination string
	// Created is the image's time. The base's is taken unless it is after 1970.
	// The image at Destination overrules it if that has equal content or a later time.
	Created time.Time
	// Key, if set, signs the image, which needs a registry.
	Key *Key
	// Identity is the name that the signature covers. The default is Destination.
	Identity string
}

// Publication is a request that has passed every check which needs no destination.
type Publication struct {
	client      *Client
	name        string
	destination destination
	layerName   string
	recipes     []recipe
	// annotations are those of the base's index.
	annotations map[string]string
	key         *Key
	identity    reference.Named
}

// CheckDestination fails if name is nothing that a Request can be published to.
// It returns the name in a form in which two spellings of one place are equal.
func (c *Client) CheckDestination(name string) (string, error) {
	dest, err := c.parseDestination(name)
	if err != nil {
		return "", err
	}
	return dest.String(), nil
}

// Prepare reads the base's manifests and compresses the layers. It writes nothing to the destination.
func (c *Client) Prepare(ctx context.Context, request Request) (*Publication, error) {
	dest, err := c.parseDestination(request.Destination)
	if err != nil {
		return nil, err
	}
	p := &Publication{client: c, name: request.Destination, destination: dest, key: request.Key}
	if p.identity, err = c.signingIdentity(request, dest); err != nil {
		return nil, err
	}
	layers := slices.SortedFunc(slices.Values(request.Layers), func(a, b *layer.Layer) int {
		return cmp.Compare(a.Arch, b.Arch)
	})
	switch {
	case len(layers) == 0:
		return nil, errors.New("there is no layer to publish")
	case len(layers) > 1 && dest.transport == imageref.Storage:
		return nil, errors.New(
			"containers-storage holds one architecture under a name; publish each to a name of its own")
	}
	for i, l := range layers {
		if i > 0 && layers[i-1].Arch == l.Arch {
			return nil, fmt.Errorf("there are two layers for %s", l.Arch)
		}
		if err := p.add(ctx, request, l); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Publication) add(ctx context.Context, request Request, l *layer.Layer) error {
	base, err := p.client.baseOrScratch(ctx, request, l.Arch)
	if err != nil {
		return err
	}
	if base.whiteouts == nil {
		removal, err := base.removal(ctx)
		if err != nil {
			return err
		}
		base.whiteouts = &removal
	}
	own, err := p.client.pack(ctx, l)
	if err != nil {
		return err
	}
	r, err := newRecipe(base, l, slices.Concat(*base.whiteouts, own), request.Created)
	if err != nil {
		return err
	}
	p.recipes = append(p.recipes, r)
	p.layerName, p.annotations = l.Name, base.index.Annotations
	return nil
}

func (c *Client) baseOrScratch(ctx context.Context, request Request, arch string) (*Image, error) {
	if request.Base == "" {
		return emptyBase(arch)
	}
	return c.OpenBase(ctx, Source{Name: request.Base, Arch: arch, Digest: request.BaseDigest})
}

// OpenBase is Open for an image that a device must be able to boot.
func (c *Client) OpenBase(ctx context.Context, from Source) (*Image, error) {
	base, err := c.Open(ctx, from)
	if err != nil {
		return nil, err
	}
	_, bootc := base.config.Config.Labels["containers.bootc"]
	_, ostree := base.config.Config.Labels["ostree.bootable"]
	if !bootc && !ostree {
		return nil, fmt.Errorf("%s is not a bootc or ostree image: for %s it has neither the label containers.bootc "+
			"nor ostree.bootable, so a device would refuse it; name the image that your devices boot",
			from.Name, base.Arch())
	}
	if !base.isUnsealed {
		if err := base.refuseSealed(ctx); err != nil {
			return nil, err
		}
		base.isUnsealed = true
	}
	return base, nil
}

func (c *Client) signingIdentity(request Request, dest destination) (reference.Named, error) {
	if request.Key == nil {
		return nil, nil
	}
	if dest.transport != imageref.Registry {
		return nil, fmt.Errorf("a signature is kept in a registry, and %s is not in one", request.Destination)
	}
	name := cmp.Or(request.Identity, request.Destination)
	if err := refuseCredentials(name); err != nil {
		return nil, err
	}
	identity, err := c.parseRegistryName(name)
	if err != nil {
		return nil, fmt.Errorf("sign as %s: %w", name, err)
	}
	return identity, nil
}
