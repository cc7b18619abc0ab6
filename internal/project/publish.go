package project

import (
	"context"
	"fmt"
	"io"

	"github.com/netlayer/netlayer/pkg/image"
)

// PublishOptions say what image to make of a project.
type PublishOptions struct {
	Architectures []string
	// LayerOnly leaves out the base.
	LayerOnly   bool
	Destination string
	// Key and Identity are those of image.Request.
	Key      *image.Key
	Identity string
}

// baseFault leads from a base that cannot be used to the line that names it.
func (p *Project) baseFault(err error) error {
	return fmt.Errorf("%s: the base: %w", p.Spec.Tree.At("base"), err)
}

// Prepare does all of a publication but write to its destination.
func (p *Project) Prepare(ctx context.Context, client *image.Client, options PublishOptions, progress io.Writer) (*image.Publication, error) {
	created, err := SourceDate()
	if err != nil {
		return nil, err
	}
	request := image.Request{Destination: options.Destination, Created: created, Key: options.Key, Identity: options.Identity}
	if !options.LayerOnly {
		request.Base, request.BaseDigest = p.Spec.BaseImage(), p.BaseDigest()
		// A wrong base should show at once, not after minutes of compiling.
		for _, arch := range options.Architectures {
			if _, err := client.OpenBase(ctx, image.Source{Name: request.Base, Arch: arch, Digest: request.BaseDigest}); err != nil {
				return nil, p.baseFault(err)
			}
		}
	}
	for _, arch := range options.Architectures {
		l, err := p.Layer(ctx, arch, progress)
		if err != nil {
			return nil, err
		}
		request.Layers = append(request.Layers, l)
	}
	return client.Prepare(ctx, request)
}
