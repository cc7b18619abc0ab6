package diff

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/netlayer/netlayer/internal/baked"
	"github.com/netlayer/netlayer/internal/fleet"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/project"
)

// Options say how to read the two sides.
type Options struct {
	// Arch defaults to an image's, and else to this machine's.
	Arch string
	// Load loads a spec, and shows its findings.
	Load     func(path string) (*project.Project, error)
	Images   *image.Client
	Progress io.Writer
}

// Between compares two specs or images by their names.
func Between(ctx context.Context, before, after string, options Options) (*Report, error) {
	names := []string{before, after}
	var paths [2]string
	for i, name := range names {
		var err error
		if paths[i], err = baked.SpecPath(name); err != nil {
			return nil, err
		}
	}
	var sides [2]*Snapshot
	// Images go first: they are quick to read, and decide the architecture for a spec.
	for i, name := range names {
		if paths[i] != "" {
			continue
		}
		img, err := options.Images.Open(ctx, image.Source{Name: name, Arch: options.Arch})
		if err != nil {
			return nil, err
		}
		options.Arch = img.Arch()
		if sides[i], err = fromImage(ctx, img); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	for i, path := range paths {
		if sides[i] == nil {
			var err error
			if sides[i], err = fromSpec(ctx, path, options); err != nil {
				return nil, err
			}
		}
	}
	return Compare(sides[0], sides[1])
}

func fromSpec(ctx context.Context, path string, options Options) (*Snapshot, error) {
	arch, err := inputs.ParseArch(options.Arch)
	if err != nil {
		return nil, err
	}
	p, err := options.Load(path)
	if err != nil {
		return nil, err
	}
	l, err := p.Layer(ctx, project.LayerOptions{Arch: arch, Images: options.Images, Progress: options.Progress})
	if err != nil {
		return nil, err
	}
	base := p.Spec().Base
	if pin := inputs.BaseDigest(p.Spec(), p.Lock()); pin != "" && !strings.HasSuffix(base, pin) {
		base += "@" + pin
	}
	s, err := fromLayer(ctx, options.Images, l, base)
	if err != nil {
		return nil, err
	}
	// A spec has its table even if its layer leaves it out.
	s.table = fleet.New(p.Spec(), p.Networks()).Table
	return s, nil
}
