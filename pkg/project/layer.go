package project

import (
	"context"
	"io"
	"slices"

	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/layer"
)

// LayerOptions say which layer to assemble.
type LayerOptions struct {
	// Arch is the devices' architecture, amd64 or arm64. The default is this machine's.
	Arch string
	// Images reads the images that binaries come from. The default is a client with [RegistryOptions].
	Images *image.Client
	// Progress, if set, receives notes and the progress of slow steps.
	Progress io.Writer
}

// Layer obtains the binaries and returns the files that every output holds. It writes only to the cache.
func (p *Project) Layer(ctx context.Context, options LayerOptions) (*layer.Layer, error) {
	arch, err := inputs.ParseArch(options.Arch)
	if err != nil {
		return nil, err
	}
	client, release, err := clientOrDefault(options.Images, options.Progress)
	if err != nil {
		return nil, err
	}
	defer release()
	l, _, err := p.assemble(ctx, &cniassets.Batch{}, arch, client, options.Progress)
	return l, err
}

// assemble returns the layer, and the binaries in it.
func (p *Project) assemble(
	ctx context.Context, batch *cniassets.Batch, arch string, client *image.Client, notes io.Writer,
) (*layer.Layer, *cniassets.Set, error) {
	// This should show at once, not after minutes of compiling.
	if _, err := p.spec.KernelArgs(arch); err != nil {
		return nil, nil, err
	}
	request := p.assets(client, notes).Request(arch)
	// Loading compared the lock for its own architectures only.
	if !p.options.Locked && !slices.Contains(inputs.LockedArchitectures(p.lock), arch) {
		for _, finding := range cniassets.Stale(request) {
			progress.New(notes).Printf("%s", finding)
		}
	}
	binaries, err := batch.Obtain(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	l, err := layer.New(p.spec, p.networks, binaries)
	return l, binaries, err
}

func (p *Project) assets(client *image.Client, notes io.Writer) inputs.Assets {
	return inputs.Assets{
		Spec: p.spec, Networks: p.networks, Lock: p.lock, Locked: p.options.Locked, Bundle: p.options.Bundle,
		Images: client, Progress: notes,
	}
}
