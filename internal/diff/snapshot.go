// Package diff tells what changes on a device between two specs or images, and
// how much the device downloads for it.
package diff

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/netlayer/netlayer/internal/baked"
	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/layer"
	"github.com/netlayer/netlayer/pkg/source"
)

// Snapshot is one side of a comparison.
type Snapshot struct {
	// isSpec is false for an image, whose blobs include the base's.
	isSpec bool
	// base is the name of a spec's base, if it has one.
	base  string
	blobs []image.Blob

	// settings is nil for an image that has no netlayer layer.
	settings   *source.Node
	components map[string]object
	written    view
	kernelArgs []string
	policy     device.Policy
	// runsWhereabouts says that the layer has netlayer's own.
	runsWhereabouts bool

	// template is nil for a layer that is the same at every site.
	template *site.Template
	// table is nil if there is none, or if it is not known.
	table *site.Table
	// bakesTable says that devices find their rows in the table.
	bakesTable bool
	// mayHideTable is set for a fleet's image with no table, which does not tell whether its spec has one.
	mayHideTable bool
}

// fromImage reads only the image's small layer. An image with no netlayer layer,
// such as a base, gives a snapshot with nothing in it.
func fromImage(ctx context.Context, img *image.Image) (*Snapshot, error) {
	s := &Snapshot{blobs: img.Layers()}
	files, err := baked.FromImage(ctx, img)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	s.mayHideTable = files.Template != nil && files.Table == nil
	return s, s.read(files)
}

// fromLayer describes a layer as the client would publish it on a base, which is
// named but not contacted.
func fromLayer(ctx context.Context, client *image.Client, l *layer.Layer, base string) (*Snapshot, error) {
	blobs, err := client.Pack(ctx, l)
	if err != nil {
		return nil, err
	}
	files, err := baked.FromLayer(l)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{isSpec: true, base: base, blobs: blobs}
	return s, s.read(files)
}

// read takes the description as a tree, so that a later release's settings are compared too.
func (s *Snapshot) read(files *baked.Contents) error {
	description, err := parseJSON(string(files.DescriptionJSON))
	if err != nil {
		return fmt.Errorf("read %s: %w", device.DescriptionPath, err)
	}
	s.settings = without(description, "format", "components", "networks", "perSite")
	s.kernelArgs, s.policy = files.Description.KernelArgs, files.Description.Policy
	s.runsWhereabouts = files.Description.Whereabouts
	s.components = map[string]object{}
	for _, component := range description.Get("components").Elements() {
		s.components[component.Get("name").Str()] = object{body: without(component, "name")}
	}
	s.template, s.table, s.bakesTable = files.Template, files.Table, files.Table != nil
	if s.template == nil {
		s.written = renderedView(description, files.Objects)
	} else if s.written, err = templateView(s.template); err != nil {
		return fmt.Errorf("read %s: %w", device.TemplatePath, err)
	}
	return nil
}

// renamedSettings are the keys of a description that a spec spells otherwise, and has in a table.
var renamedSettings = map[string]struct{ table, key string }{
	"ignoreK8sAPI":       {"multus", "ignore_k8s_api"},
	"removeLeftovers":    {"multus", "remove_leftovers"},
	"namespaceIsolation": {"multus", "namespace_isolation"},
	"globalNamespaces":   {"multus", "global_namespaces"},
	"keepClusterRoutes":  {"multus", "keep_cluster_routes"},
	"clusterRanges":      {"multus", "cluster_ranges"},
	"bridgeMappings":     {"ovn", "bridge_mappings"},
}

// described gives the description's settings, to be compared with the other side's.
func (s *Snapshot) described(other *Snapshot) *source.Node {
	settings := s.withBase(other)
	for old, renamed := range renamedSettings {
		if value := settings.Get(old); value != nil {
			settings = with(without(settings, old), renamed.key, value)
		}
	}
	return settings
}

// specSettings gives the settings that no view has, as a spec writes them.
func (s *Snapshot) specSettings(other *Snapshot) *source.Node {
	settings := without(s.withBase(other), "uplinks", "pools", "kernelArgs")
	if host := hostTable(s.kernelArgs); host != nil {
		settings = with(settings, hostKey, host)
	}
	for old, renamed := range renamedSettings {
		if value := settings.Get(old); value != nil {
			table := with(settings.Get(renamed.table), renamed.key, value)
			settings = with(without(settings, old), renamed.table, table)
		}
	}
	if s.template != nil && len(s.template.Defaults) > 0 {
		settings = with(settings, valuesKey, textMap(s.template.Defaults))
	}
	if s.mayHaveTable() && other.mayHaveTable() {
		bake := &source.Node{Kind: source.Bool, Text: strconv.FormatBool(s.bakesTable)}
		settings = with(settings, sitesKey, with(nil, "bake", bake))
	}
	return settings
}

// withBase adds the base's name if both sides are specs.
func (s *Snapshot) withBase(other *Snapshot) *source.Node {
	if s.base == "" || !other.isSpec {
		return s.settings
	}
	return with(s.settings, "base", text(s.base))
}

func (s *Snapshot) mayHaveTable() bool { return s.table != nil || s.mayHideTable }
