package nad

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

func (r *reader) readNetwork(object Object) {
	firstFinding := len(r.findings)
	r.readMetadata(&object)
	if object.Tree.Get("spec", "config") == nil {
		r.checkMisplacedConfig(object.Tree, firstFinding)
	}
	object.Namespace = cmp.Or(object.Namespace, device.DefaultNamespace)
	network := Network{Object: object}
	if config := r.findConfig(object.Tree); config != nil {
		r.readConfig(&network, config)
	}
	if r.isFirstBuild(network) {
		r.set.Networks = append(r.set.Networks, network)
	}
}

func (r *reader) readConfig(network *Network, config *source.Node) {
	network.Config = config.Text
	if network.Doubt.Placeholders && parse.HasGap(config.Text) {
		isFilled := r.fluxFills || network.Within != source.Position{}
		if network.ConfigTree = r.parseTemplate(config, !isFilled); network.ConfigTree != nil {
			network.Plugins = binaries(string(network.ConfigTree.JSON()))
		}
		return
	}
	before := len(r.findings)
	if network.ConfigTree = r.parseConfig(config); network.ConfigTree != nil {
		network.Plugins = binaries(r.maskValues(network.Config))
	} else if network.Doubt.Placeholders && hasBare(config.Text, parse.HasBlank) {
		r.findings[before].Severity = source.Warning
	}
}

// findConfig returns spec.config if it is a string with something in it.
func (r *reader) findConfig(tree *source.Node) *source.Node {
	nadSpec := tree.Get("spec")
	field := nadSpec.Field("config")
	if field == nil {
		return nil
	}
	r.checkKeys(nadSpec, []string{"config"})
	switch config := field.Value; {
	case config.Kind == source.Map || config.Kind == source.List:
		r.report(ruleShape.Errorf(field.Pos,
			"spec.config must be one string that holds JSON, not %s, or the API server refuses the NAD; "+
				"write config: | and the JSON below it", config.Kind))
	case r.expect(config, source.String, "spec.config") && config.Text != "":
		return config
	}
	return nil
}

// checkMisplacedConfig tells a NAD that has no config on purpose from one that lost it.
func (r *reader) checkMisplacedConfig(tree *source.Node, firstFinding int) {
	lost := cmp.Or(tree.Field("config"), tree.Get("metadata").Field("spec"), tree.Get("metadata").Field("config"))
	if i := slices.IndexFunc(tree.Fields, func(f source.Field) bool {
		return !slices.Contains(objectKeys, f.Key) && f.Value.Get("config") != nil
	}); i >= 0 {
		lost = &tree.Fields[i]
	}
	if nadSpec := tree.Get("spec"); r.expect(nadSpec, source.Map, "spec") && len(nadSpec.Fields) > 0 {
		lost = &nadSpec.Fields[0]
	}
	if lost == nil {
		return
	}
	// The error takes the place of the warning about the same key.
	own := slices.DeleteFunc(r.findings[firstFinding:], func(f source.Finding) bool { return f.Position == lost.Pos })
	r.findings = r.findings[:firstFinding+len(own)]
	r.report(ruleKey.Errorf(lost.Pos,
		"Kubernetes knows no key %q here, which leaves the NAD without a config; the JSON belongs in config, "+
			"directly under a top-level spec", lost.Key))
}

const unparsedEffect = "pods on this network would hang in ContainerCreating, as Multus cannot parse spec.config"

// parseConfig reports one finding if it returns nil.
func (r *reader) parseConfig(config *source.Node) *source.Node {
	tree, err := r.strings.JSON(config)
	if err != nil {
		finding := r.parseFinding(err, ruleConfigJSON, unparsedEffect)
		if masked := r.maskValues(config.Text); !err.OverLimit && masked != config.Text && json.Valid([]byte(masked)) {
			finding.Message = quotesMessage
		}
		r.report(finding)
		return nil
	}
	if r.maskValues(tree.Text) != tree.Text {
		r.report(ruleConfigJSON.Errorf(tree.Pos,
			"a value cannot be the whole config, as all sites have the same keys; "+
				"write the JSON out, with values in it"))
		return nil
	}
	if tree.Kind != source.Map {
		r.report(ruleConfigJSON.Errorf(tree.Pos, `%s: it is %s; write one object, with a chain as {"plugins": […]}`,
			unparsedEffect, tree.Kind))
		return nil
	}
	if mark, offset := parse.Placeholder(r.maskValues(config.Text)); mark != "" {
		written := config.Text[offset : offset+len(mark)]
		r.report(ruleTemplate.Warnf(r.strings.At(config, offset), "%s", r.unrendered(config.Pos.File, written)))
	}
	return tree
}

func binaries(text string) []string {
	config, _ := cniconf.Parse(text) // The reader has reported text that is not JSON.
	return config.Binaries()
}
