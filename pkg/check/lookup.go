package check

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/nad"
)

// findNetwork returns the network that a pod would get, if it is among those checked.
func (c *checker) findNetwork(p pod, s config) *network {
	written := networkID{cmp.Or(s.str("namespace"), p.object.Namespace), s.str("name")}
	if !isSubdomain(written.name) || c.spec == nil && written.namespace != "" && !isDNSLabel(written.namespace) &&
		c.byName[written.name] == nil {
		return nil
	}
	n, exists := c.lookUp(written, s.Pos.File)
	if exists || p.object.Doubt.Placeholders && parse.HasGap(written.namespace) {
		return n
	}
	// A chart or an operator may put its pods anywhere.
	if p.unsure && written.namespace == "" && c.namesake(written.name) != nil {
		if c.sharedNames[written.name] {
			return nil
		}
		return c.byName[written.name]
	}
	if cure := c.cureForUnknown(p, written); cure != "" {
		// kubectl -n may yet put a pod without a namespace beside its network.
		certain := c.spec != nil && (written.namespace != "" || c.byName[written.name] == nil)
		c.reportf(certain, ruleNetworkUnknown, s.at("name"),
			"there is no network %q in the namespace %s here, so the pod waits until something makes one; %s",
			written.name, written.orDefault().namespace, cure)
	}
	return nil
}

// checkPrimaryNetwork holds a pod against its default network. The caller only warns, as a cluster's Multus
// may be told to look for that in another namespace, or in a file.
func (c *checker) checkPrimaryNetwork(p pod, s config) {
	name, written := s.str("name"), s.str("namespace")
	n, exists := c.lookUp(networkID{cmp.Or(written, device.DefaultNetworkNamespace), name}, s.Pos.File)
	switch {
	case exists:
		// Each of these has other rules for a default network.
		if n != nil && len(n.plugins) > 0 && !n.plugins[0].is(ovnOverlay) && !n.isNeverDefault() {
			c.checkRequests(s, n)
		}
	case c.namesake(name) == nil:
	case written != "":
		c.findNetwork(p, s)
	default:
		n, _ = c.lookUp(networkID{p.object.Namespace, name}, s.Pos.File)
		if n != nil && (namesNamespace(n.Network) || c.spec != nil) {
			c.warnf(ruleNetworkUnknown, s.at("name"),
				"Multus looks for a default network in %s, not in the pod's namespace, so the pod waits; write %s",
				device.DefaultNetworkNamespace, n.ID())
		}
	}
}

// splitNetworkName takes [NAMESPACE/]NAME.
func splitNetworkName(text string) (namespace, name string) {
	if namespace, name, qualified := strings.Cut(text, "/"); qualified {
		return namespace, name
	}
	return "", text
}

func (id networkID) orDefault() networkID {
	return networkID{cmp.Or(id.namespace, device.DefaultNamespace), id.name}
}

// lookUp gives nil for a network that exists if the input has several that may be meant, or only a template.
func (c *checker) lookUp(written networkID, file string) (n *network, exists bool) {
	if n := c.nearestNetwork(written.orDefault(), file); n != nil && isTemplate(n.Network) {
		return nil, true
	} else if n != nil {
		return n, true
	}
	return c.borrow(written)
}

// nearestNetwork prefers the pod's own file, as others may be for other clusters.
func (c *checker) nearestNetwork(id networkID, file string) *network {
	return cmp.Or(c.byID[scoped[networkID]{file, id}], c.byID[scoped[networkID]{"", id}])
}

// cureForUnknown is empty if nothing suggests a mistake, as the cluster may have networks that the input lacks.
func (c *checker) cureForUnknown(p pod, written networkID) string {
	if other := c.namesake(written.name); other != nil {
		at := other.Tree.At("metadata", "name")
		switch {
		case !namesNamespace(other) && other.Doubt.Placeholders && other.Overlay == "" &&
			filepath.Dir(at.File) != filepath.Dir(p.object.Tree.Pos.File):
			// A directory of its own is applied on its own, to any namespace.
			return ""
		case !namesNamespace(other) && c.spec == nil:
			return fmt.Sprintf("the one at %s names no namespace, so give it this one, or apply it there", at)
		case p.object.Namespace != "" && !c.allows(p, other.Namespace, false):
			return fmt.Sprintf("the one at %s is in %s, which is isolated, so %s",
				at, other.Namespace, isolationCure(other.Namespace))
		}
		return fmt.Sprintf("the one at %s is in %s, so name that namespace here", at, other.Namespace)
	}
	if near := c.nearName(written.orDefault()); near != "" {
		return suggest.DidYouMean(near)
	}
	if c.spec != nil {
		return "add it to the spec"
	}
	return ""
}

// namesake is a network with the name, in any namespace and any part.
func (c *checker) namesake(name string) *nad.Network {
	if n := c.byName[name]; n != nil {
		return n.Network
	}
	if c.whole != nil {
		return c.whole.byName[name].first
	}
	return nil
}

func namesNamespace(n *nad.Network) bool {
	return !namespaceIsOpen(&n.Object) &&
		(n.Namespace != device.DefaultNamespace || n.Tree.Get("metadata", "namespace") != nil)
}

func (c *checker) nearName(id networkID) string {
	var names []string
	for _, n := range c.networks[:min(len(c.networks), maxSuggestions)] {
		if n.Namespace == id.namespace && n.cniName == id.name {
			return n.Name
		}
		if n.Namespace == id.namespace {
			names = append(names, n.Name)
		}
	}
	if c.whole != nil {
		for _, n := range c.whole.networks[:min(len(c.whole.networks), maxSuggestions)] {
			// Another part's vlan10 is no sign that vlan20 is a typo.
			if n.Namespace == id.namespace && withoutDigits(n.Name) != withoutDigits(id.name) {
				names = append(names, n.Name)
			}
		}
	}
	slices.Sort(names)
	return suggest.Closest(id.name, names)
}

func withoutDigits(name string) string {
	return string(slices.DeleteFunc([]byte(name), func(b byte) bool { return '0' <= b && b <= '9' }))
}
