// Package diff tells what changes on a device between two specs or images, and
// how much the device downloads for it.
package diff

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/netlayer/netlayer/internal/baked"
	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/layer"
	"github.com/netlayer/netlayer/pkg/source"
)

// Snapshot is one side of a comparison.
type Snapshot struct {
	// base is the name of a spec's base. It is empty for an image, whose blobs include the base's.
	base  string
	blobs []image.Blob

	// settings is nil for an image that has no netlayer layer.
	settings *source.Node
	// These hold, by name, the keys that are compared.
	networks, namespaces, components map[string][]*source.Node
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
	s := &Snapshot{base: base, blobs: blobs}
	return s, s.read(files)
}

// specKeys gives the spec's spelling of the settings that a description spells otherwise.
var specKeys = map[string]string{
	"ignoreK8sAPI":    "ignore_k8s_api",
	"removeLeftovers": "remove_leftovers",
	"bridgeMappings":  "bridge_mappings",
}

// read takes the description as a tree, so that a later release's settings are compared too.
func (s *Snapshot) read(files *baked.Contents) error {
	description, syntaxErr := parseJSON(device.DescriptionPath, string(files.DescriptionJSON))
	if syntaxErr != nil {
		return fmt.Errorf("read %s: %s", device.DescriptionPath, syntaxErr.Message)
	}
	s.settings = without(description, "format", "components", "networks")
	for i, field := range s.settings.Fields {
		if key, renamed := specKeys[field.Key]; renamed {
			s.settings.Fields[i].Key = key
		}
	}
	s.networks, s.namespaces, s.components = map[string][]*source.Node{}, map[string][]*source.Node{},
		map[string][]*source.Node{}
	for _, component := range description.Get("components").Elements() {
		s.components[component.Get("name").Str()] = []*source.Node{without(component, "name")}
	}
	health := map[string]*source.Node{}
	for _, network := range description.Get("networks").Elements() {
		health[network.Get("namespace").Str()+"/"+network.Get("name").Str()] = without(network, "namespace", "name",
			"plugins", "modules")
	}
	for _, object := range files.Objects.Items {
		if object.Kind == device.KindNamespace {
			s.namespaces[object.Metadata.Name] = []*source.Node{metadata(object.Metadata)}
		} else {
			s.networks[object.ID()] = []*source.Node{
				config(object.Spec.Config), metadata(object.Metadata), health[object.ID()],
			}
		}
	}
	return nil
}

func parseJSON(name, text string) (*source.Node, *parse.Error) {
	return parse.NewStrings(&source.Files{}).JSON(&source.Node{
		Kind: source.String, Text: text, Pos: source.Position{File: name},
	})
}

// config is a NAD's config, or its bare text under the key "config" if it is no JSON object.
func config(text string) *source.Node {
	if tree, syntaxErr := parseJSON("", text); syntaxErr == nil && tree.Kind == source.Map {
		return tree
	}
	return withKey(nil, "config", &source.Node{Kind: source.String, Text: text})
}

func metadata(m device.Metadata) *source.Node {
	var tree *source.Node
	for key, entries := range map[string]map[string]string{"labels": m.Labels, "annotations": m.Annotations} {
		node := &source.Node{Kind: source.Map}
		for name, text := range entries {
			node.Fields = append(node.Fields, source.Field{
				Key: name, Value: &source.Node{Kind: source.String, Text: text},
			})
		}
		if len(entries) > 0 {
			tree = withKey(tree, key, node)
		}
	}
	if tree == nil {
		return nil
	}
	return withKey(nil, "metadata", tree)
}

// withKey returns a copy of a map, which may be nil, with one more key.
func withKey(node *source.Node, key string, value *source.Node) *source.Node {
	var fields []source.Field
	if node != nil {
		fields = slices.Clone(node.Fields)
	}
	return &source.Node{Kind: source.Map, Fields: append(fields, source.Field{Key: key, Value: value})}
}

func without(node *source.Node, keys ...string) *source.Node {
	fields := slices.DeleteFunc(slices.Clone(node.Fields), func(field source.Field) bool {
		return slices.Contains(keys, field.Key)
	})
	return &source.Node{Kind: source.Map, Fields: fields}
}
