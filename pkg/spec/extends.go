package spec

import (
	"cmp"
	"os"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/source"
)

// extendsChain follows a spec's extends keys.
type extendsChain struct {
	files *source.Files
	// paths are the specs read so far; each extends the next.
	paths []string
}

func (l *extendsChain) extends(child, ancestor string) bool {
	return slices.Index(l.paths, child) < slices.Index(l.paths, ancestor)
}

func (l *extendsChain) holds(file os.FileInfo) bool {
	return slices.ContainsFunc(l.paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, file)
	})
}

// read reads a spec and lays it over the one that it extends.
func (l *extendsChain) read(path string) (*source.Node, source.Findings) {
	l.paths = append(l.paths, path)
	tree, findings := ReadTOML(l.files, path)
	extends := tree.Get("extends")
	if extends.Str() == "" {
		return tree, findings
	}
	findings = append(findings, checkOneMeaning(extends.Pos, extends.Text)...)
	parentPath := besideFile(path, extends.Text)
	parentInfo, err := os.Stat(parentPath)
	if err != nil || parentInfo.IsDir() {
		return nil, append(findings,
			ruleExtends.Errorf(extends.Pos, "there is no spec %q; the path is relative to this file", parentPath))
	}
	if l.holds(parentInfo) {
		return nil, append(findings,
			ruleExtends.Errorf(extends.Pos,
				"%q comes to extend itself; move the shared keys into a spec that extends nothing", parentPath))
	}
	parent, parentFindings := l.read(parentPath)
	findings = append(findings, parentFindings...)
	if parent == nil {
		return nil, findings
	}
	merged := overlay(parent, tree)
	if inherited, own := parent.Get("network"),
		tree.Get("network"); inherited.Elements() != nil && own.Elements() != nil {
		merged.Field("network").Value = overlayNetworks(inherited, own)
	}
	if inherited, own := parent.Get("assets"), tree.Get("assets"); inherited != nil && own != nil {
		// Half of one source and half of another would be no source at all.
		merged.Field("assets").Value = overlayFields(inherited, own, func(_, child *source.Node) *source.Node {
			return child
		})
	}
	return merged, findings
}

// overlay merges tables key by key. A table that names another plugin starts
// afresh, since the inherited keys were not meant for it.
func overlay(parent, child *source.Node) *source.Node {
	plugin := child.Get("type")
	if plugin != nil && plugin.Str() != parent.Get("type").Str() ||
		child.Get("plugins") != nil && parent.Get("type") != nil {
		return child
	}
	return overlayFields(parent, child, overlay)
}

func overlayFields(parent, child *source.Node, merge func(parent, child *source.Node) *source.Node) *source.Node {
	if parent.Kind != source.Map || child.Kind != source.Map {
		return child
	}
	merged := &source.Node{Kind: source.Map, Pos: child.Pos, Fields: slices.Clone(parent.Fields)}
	inherited := map[string]int{}
	for i, field := range parent.Fields {
		inherited[field.Key] = i
	}
	for _, field := range child.Fields {
		if i, found := inherited[field.Key]; found {
			merged.Fields[i].Pos, merged.Fields[i].Value = field.Pos, merge(parent.Fields[i].Value, field.Value)
		} else {
			merged.Fields = append(merged.Fields, field)
		}
	}
	return merged
}

func overlayNetworks(parent, child *source.Node) *source.Node {
	merged := &source.Node{Kind: source.List, Pos: child.Pos, Items: slices.Clone(parent.Items)}
	inherited := map[string]int{}
	for i, network := range parent.Items {
		inherited[networkID(network)] = i
	}
	for _, network := range child.Items {
		i, overrides := inherited[networkID(network)]
		if !overrides {
			merged.Items = append(merged.Items, network)
			continue
		}
		merged.Items[i] = overlay(parent.Items[i], network)
		// A second table of that name stays a duplicate, for check to report.
		delete(inherited, networkID(network))
	}
	return merged
}

func networkID(network *source.Node) string {
	return cmp.Or(network.Get("namespace").Str(), device.DefaultNamespace) + "/" + network.Get("name").Str()
}
