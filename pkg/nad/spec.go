package nad

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// FromSpec reads a spec's networks and then its manifests. The set is never nil.
func FromSpec(ctx context.Context, files *source.Files, s *spec.Spec) (*Set, source.Findings) {
	r := newReader(files, Options{AllowRemote: s.Kustomize.AllowRemote})
	r.baking = true
	if s.HasValues() {
		r.isValue = func(text string) bool {
			name, _ := site.Modified(text) // The check refuses the rest, and knows the cure.
			return s.Declares(text) || s.Declares(name)
		}
		r.strings.AllowValues(r.isValue)
	}
	r.resources = map[string]bool{}
	for _, pool := range s.SRIOV {
		r.resources[pool.Resource] = true
	}
	for _, table := range s.Networks {
		r.set.Networks = append(r.set.Networks, fromTable(table))
	}
	var paths []string
	for i, path := range s.Manifests {
		if _, err := os.Stat(string(path)); errors.Is(err, fs.ErrNotExist) {
			r.report(ruleMissing.Errorf(itemAt(s.Tree, i, "manifests"), "there is no file or directory %q; %s",
				path, missingCure(string(path))))
		} else {
			paths = append(paths, string(path))
		}
	}
	r.readManifests(ctx, paths)
	r.dropOverridden(s.Networks)
	for i, name := range s.Health.Required {
		r.require(name, itemAt(s.Tree, i, "health", "required"))
	}
	return r.result()
}

func (r *reader) readManifests(ctx context.Context, paths []string) {
	found := finder{reader: r, seen: map[string]bool{}}
	for _, path := range paths {
		found.add(path)
	}
	overlays := r.surveyOverlays(found.inputs)
	for _, in := range found.inputs {
		if err := ctx.Err(); err != nil {
			r.report(source.Unreadable(in.path, err)...)
			return
		}
		switch {
		case in.kind == overlayInput:
			r.readOverlay(ctx, overlays, in)
		case in.named || !overlays.Uses(in.path):
			r.readInput(in)
		}
	}
}

// itemAt is the place of an item of the list under the keys.
func itemAt(tree *source.Node, i int, keys ...string) source.Position {
	if items := tree.Get(keys...).Elements(); i < len(items) {
		return items[i].Pos
	}
	return tree.At(keys...)
}

// dropOverridden removes the inherited NADs that a site's own [[network]] replaces.
func (r *reader) dropOverridden(tables []spec.Network) {
	overridden := map[string]bool{}
	for i, table := range tables {
		overridden[r.set.Networks[i].ID()] = table.Overrides
	}
	kept := slices.DeleteFunc(r.set.Networks[len(tables):], func(network Network) bool {
		return overridden[network.ID()]
	})
	r.set.Networks = r.set.Networks[:len(tables)+len(kept)]
}

func (r *reader) require(name string, pos source.Position) {
	id := name
	if !strings.Contains(id, "/") {
		id = device.DefaultNamespace + "/" + name
	}
	var ids []string
	cure := ""
	for i, network := range r.set.Networks {
		if network.ID() == id {
			r.set.Networks[i].Required = true
			return
		}
		ids = append(ids, strings.TrimPrefix(network.ID(), device.DefaultNamespace+"/"))
		if network.Name == name {
			cure = suggest.DidYouMean(network.ID())
		}
	}
	if near := suggest.Closest(name, ids); cure == "" && near != "" {
		cure = suggest.DidYouMean(near)
	}
	r.report(ruleRequired.Errorf(pos, "no network %s is baked, so the health check could not probe it; %s",
		id, cmp.Or(cure, "add the network, or remove the name")))
}

// fromTable makes the NAD that a [[network]] stands for.
func fromTable(table spec.Network) Network {
	pos := table.Tree.At()
	network := Network{Required: table.Required, Object: Object{
		APIVersion:  device.NADAPIVersion,
		Kind:        device.KindNAD,
		Name:        table.Name,
		Namespace:   cmp.Or(table.Namespace, device.DefaultNamespace),
		Labels:      table.Labels,
		Annotations: table.Annotations,
	}}
	config := mapAt(pos)
	if table.Config != nil {
		config.Fields = table.Config.Fields
	}
	config = withDefault(config, "name", network.Name, table.Tree.At("name"))
	config = withDefault(config, "cniVersion", cniconf.DefaultVersion, pos)
	config = withNADName(config, network.ID())
	network.Config, network.ConfigTree = string(config.JSON()), config
	network.Plugins = binaries(network.Config)

	metadata := mapAt(pos)
	for _, key := range []string{"name", "namespace", "labels", "annotations"} {
		if field := table.Tree.Field(key); field != nil {
			metadata.Fields = append(metadata.Fields, *field)
		}
	}
	network.Tree = nadTree(metadata, mapAt(pos, stringField("config", network.Config, pos)))
	return network
}

// withNADName gives OVN-Kubernetes, alone or in a chain, the NAD's name that it demands.
func withNADName(config *source.Node, id string) *source.Node {
	if config.Get("type").Str() == cniconf.OVNOverlay {
		return withDefault(config, "netAttachDefName", id, config.Pos)
	}
	if len(config.Get("plugins").Elements()) == 0 {
		return config
	}
	changed, chain := *config, *config.Get("plugins")
	changed.Fields, chain.Items = slices.Clone(changed.Fields), slices.Clone(chain.Items)
	for i, plugin := range chain.Items {
		chain.Items[i] = withNADName(plugin, id)
	}
	changed.Field("plugins").Value = &chain
	return &changed
}

func missingCure(path string) string {
	if strings.ContainsAny(path, "*?") {
		return "patterns are not expanded, so name the directory"
	}
	return "correct the path, which is relative to the spec that names it"
}
