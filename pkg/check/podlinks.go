package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	rulePodLink = source.Rule{
		Name: "pod-interface-missing",
		Doc:  "A network builds on an interface that the pod does not have yet.",
	}

	ruleBondMTU = source.Rule{Name: "bond-mtu-above-link", Doc: "A bond in a pod has a larger MTU than a link."}

	podLinkRules = []source.Rule{rulePodLink, ruleBondMTU}
)

// podLinks are the interfaces that p expects to find in the pod.
func (p plugin) podLinks() (names []string) {
	switch {
	case p.known == nil:
	case p.isTrue("linkInContainer") && p.str("master") != "":
		names = append(names, p.str("master"))
	case p.is("bond") && p.isTrue("linksInContainer"):
		for _, link := range p.list("links") {
			names = append(names, config{link}.str("name"))
		}
	case p.is("tuning") && p.has("sysctl"):
		for _, field := range p.value("sysctl").Fields {
			if parts := strings.Split(strings.ReplaceAll(field.Key, "/", "."), "."); len(parts) == 5 &&
				parts[2] == "conf" {
				names = append(names, parts[3])
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return name == "" || name == "all" || name == "default" || name == "lo" || name == "eth0" ||
			strings.Contains(strings.ToUpper(name), "IFNAME")
	})
}

// checkPodLinks is given the place in the annotation of each of the pod's interfaces.
func (c *checker) checkPodLinks(a attachment, places map[string]int) {
	for _, p := range a.network.plugins {
		for _, name := range p.podLinks() {
			switch place, exists := places[name]; {
			case !exists && slices.ContainsFunc(slices.Collect(maps.Keys(places)), parse.HasGap):
			case !exists:
				// A plugin may make further interfaces.
				c.warnf(rulePodLink, a.pos,
					"%s needs the interface %s in the pod and no network here makes it, so the pod would not start; "+
						"name one so, as in NETWORK@%[2]s", a.network.ID(), name)
				return
			case place > a.place || place == a.place && !p.is("tuning"):
				c.reportf(c.inOneCluster(a.pos, a.network.Tree.Pos), rulePodLink, a.pos,
					"%s needs the interface %s, which the pod does not have yet, so it would not start; "+
						"ask for the network that makes it first", a.network.ID(), name)
				return
			}
		}
	}
}
