package check

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

func TestKeysAreKnownOnlyForPluginsOfTheCatalogue(t *testing.T) {
	for name, known := range pluginTypes {
		if !cniconf.Known(name) {
			t.Errorf("%s has keys, and is not in cniconf's catalogue", name)
		}
		if known.LinkKey != "" && !known.keys.has(known.LinkKey) {
			t.Errorf("the catalogue says that %s names its link in %s, which is none of its keys", name, known.LinkKey)
		}
	}
}

// The rules walk a tree with positions, and must judge the same plugins that cniconf gives the layer and the node.
func TestRulesSeeThePluginsThatAreBaked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	somePlugin := func() string {
		return pick(`"type":"bridge"`, `"Type":"cnv-bridge"`, `"TYPE":"macvlan"`, `"type":"acme"`, `"type":""`,
			`"type":null`, `"type":"vlan","type":"host-device"`, `"name":"n"`) +
			pick(``, `,"master":"a"`, `,"Master":"a","master":"b"`, `,"bridge":"c","device":"d"`, `,"master":1`)
	}
	var documents strings.Builder
	for i := range 500 {
		config := "{" + somePlugin() + pick(``, `,"plugins":[{`+somePlugin()+`},{`+somePlugin()+`}]`) + "}"
		fmt.Fprintf(&documents, "---\n{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, "+
			"metadata: {name: n%d}, spec: {config: '%s'}}\n", i, config)
	}
	stdin := nad.Options{Stdin: strings.NewReader(documents.String())}
	set, _ := nad.FromPaths(t.Context(), &source.Files{}, []string{"-"}, stdin)
	if len(set.Networks) != 500 {
		t.Fatalf("read %d networks", len(set.Networks))
	}
	for _, n := range set.Networks {
		var judged, baked []string
		for _, p := range newNetwork(&n).plugins {
			judged = append(judged, p.referenceType(), p.str(cniconf.LinkKey(p.typ)))
		}
		for _, p := range testenv.Value(cniconf.Parse(n.Config)).Plugins {
			baked = append(baked, p.Type, p.Link())
		}
		if !slices.Equal(judged, baked) {
			t.Errorf("%s is judged as %q and baked as %q", n.Config, judged, baked)
		}
	}
}
