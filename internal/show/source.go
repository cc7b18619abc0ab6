// Package show tells what one site gets from a spec or an image.
package show

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/netlayer/netlayer/internal/baked"
	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/kargs"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/fleet"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Source is a spec or an image.
type Source struct {
	name     string
	template *site.Template
	// table is nil if there is none. bakesTable says that devices hold it.
	table      *site.Table
	bakesTable bool
	// fixed is what every device gets from an image that has no template.
	fixed *site.Setup
	// kernelArgs has those of an image's architecture, or of each that a spec can be built for.
	kernelArgs map[string][]string
	policy     device.Policy
	// project is nil for an image.
	project *project.Project
}

// FromProject needs none of the spec's binaries. With no arch, it has the kernel arguments of each.
func FromProject(p *project.Project, arch string) *Source {
	f := fleet.New(p.Spec(), p.Networks())
	s := &Source{name: p.Spec().File, template: f.Template, table: f.Table, bakesTable: f.BakesTable(), project: p}
	s.kernelArgs, s.policy = map[string][]string{}, fleet.Policy(p.Spec())
	for _, each := range kargs.Architectures() {
		// The spec cannot be built for one that lacks its size of huge page.
		if args, err := p.Spec().KernelArgs(each); err == nil && (arch == "" || arch == each) {
			s.kernelArgs[each] = args
		}
	}
	return s
}

// FromImage fetches only the image's small layer.
func FromImage(ctx context.Context, client *image.Client, from image.Source) (*Source, error) {
	img, err := client.Open(ctx, from)
	if err != nil {
		return nil, err
	}
	files, err := baked.FromImage(ctx, img)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no netlayer layer; name an image that netlayer has built on", from.Name)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", from.Name, err)
	}
	s := &Source{name: from.Name, template: files.Template, table: files.Table, bakesTable: files.Table != nil}
	s.kernelArgs = map[string][]string{img.Arch(): files.Description.KernelArgs}
	s.policy = files.Description.Policy
	if s.template == nil {
		s.template = &site.Template{}
		s.fixed = &site.Setup{
			Objects: files.Objects, Networks: files.Description.Networks, Uplinks: files.Description.Uplinks,
			Pools: files.Description.Pools,
		}
	}
	return s, nil
}

// SiteNames lists the sites of the spec that an argument names, for a shell to complete.
// An image has none, as a key press must not wait for a registry.
func SiteNames(argument string) (names []string) {
	path, err := baked.SpecPath(argument)
	if err != nil || path == "" {
		return nil
	}
	if s, _ := spec.Load(&source.Files{}, path); s != nil && s.Sites.Rows != nil {
		for _, row := range s.Sites.Rows.Sites {
			names = append(names, row.Name)
		}
	}
	slices.Sort(names)
	return names
}
