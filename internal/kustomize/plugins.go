package kustomize

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/netlayer/netlayer/pkg/source"
)

// checkPlugin admits only kustomize's built-in generators and transformers, and
// follows the paths in their settings.
func (s surveyor) checkPlugin(config *source.Node) {
	kind := config.Get("kind").Str()
	if config.Get("apiVersion").Str() != konfig.BuiltinPluginApiVersion || kind == "HelmChartInflationGenerator" {
		s.refuse(rulePlugin, config.At("kind"),
			"%q is a plugin, and netlayer runs no program for a kustomization; "+renderCure, kind)
		return
	}
	for _, field := range config.Fields {
		for _, value := range append([]*source.Node{field.Value}, field.Value.Items...) {
			s.checkSetting(field.Key, value)
		}
	}
}

// checkSetting takes a setting's value, or one item of it. Keys match in any case, as in kustomize.
func (s surveyor) checkSetting(key string, value *source.Node) {
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
	}
	switch {
	case is("replacements"):
		for _, field := range value.Fields {
			s.checkSetting(field.Key, field.Value)
		}
	case value.Str() == "":
	case is("path", "targetFilePath"):
		s.follow(value, edit)
	case is("paths"):
		s.inlineOrFollow(value, edit)
	case is("patch", "patches", "jsonOp"):
		s.inline(value, edit)
	case is("files", "envs", "env"):
		s.follow(value, data)
	}
}

// checkPluginDir vets a kustomization whose objects are plugins' settings. It may
// only list them: if it could change them, it could make a URL out of a checked path.
func (s surveyor) checkPluginDir(directory *Kustomization) {
	for _, k := range directory.all() {
		for _, m := range k.resources {
			s.take(m, plugin)
		}
		if k.tree() == nil || s.AllowRemote {
			continue
		}
		for _, field := range k.tree().Fields {
			if !slices.Contains(listingKeys, field.Key) {
				s.refuse(ruleRemote, field.Pos,
					"%q changes the settings of transformers, so netlayer cannot tell what they would fetch; "+
						"only list them here, or allow remote files", field.Key)
			}
		}
	}
}
