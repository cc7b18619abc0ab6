package project

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/internal/sbom"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/image"
)

// Assets obtains the binaries for an architecture, as the lock pins them.
func (p *Project) Assets(ctx context.Context, arch string, notes io.Writer) (*cniassets.Set, error) {
	request := p.AssetRequest(arch, notes)
	// Loading compared the lock for its own architectures only.
	if !p.options.Locked && !slices.Contains(p.LockedArchitectures(), arch) {
		for _, finding := range cniassets.Stale(request) {
			progress.New(notes).Printf("%s", finding)
		}
	}
	return cniassets.Obtain(ctx, request)
}

// SBOM describes the layer for the architectures together.
func (p *Project) SBOM(ctx context.Context, architectures []string, notes io.Writer) ([]byte, error) {
	sets, err := obtainAll(ctx, p.AssetRequest("", notes), architectures)
	if err != nil {
		return nil, err
	}
	return sbom.Encode(p.Spec, sets...)
}

// AssetRequest asks for all that the spec and its networks need.
func (p *Project) AssetRequest(arch string, notes io.Writer) cniassets.Request {
	images := imageReader{p.options.Images}
	request := cniassets.Request{
		Spec: p.Spec, Arch: arch, Progress: notes,
		Lock: p.lock, Locked: p.options.Locked, Bundle: cmp.Or(os.Getenv("NETLAYER_BUNDLE"), string(p.Spec.Bundle)),
		ResolveImage: images.digest, ReadImage: images.read,
	}
	if p.options.Bundle != nil {
		request.Bundle = *p.options.Bundle
	}
	for _, network := range p.Networks.Networks {
		request.Plugins = append(request.Plugins, network.Plugins...)
	}
	return request
}

func obtainAll(ctx context.Context, request cniassets.Request, architectures []string) ([]*cniassets.Set, error) {
	var sets []*cniassets.Set
	for _, request.Arch = range architectures {
		set, err := cniassets.Obtain(ctx, request)
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	return sets, nil
}

// imageReader reads with the command's client, or else with the user's usual settings.
type imageReader struct{ client *image.Client }

func (r imageReader) with(use func(*image.Client) error) error {
	if r.client != nil {
		return use(r.client)
	}
	client, err := image.NewClient(image.Options{})
	if err != nil {
		return err
	}
	return errors.Join(use(client), client.Close())
}

func (r imageReader) digest(ctx context.Context, name string) (digest string, err error) {
	err = r.with(func(client *image.Client) error {
		digest, err = client.Digest(ctx, name)
		return err
	})
	return digest, err
}

func (r imageReader) read(ctx context.Context, name, digest, arch string, visit func(string, *tar.Header, io.Reader) error) error {
	return r.with(func(client *image.Client) error {
		img, err := client.Open(ctx, image.Source{Name: name, Arch: arch, Digest: digest})
		if err != nil {
			return err
		}
		return img.Walk(ctx, visit)
	})
}
