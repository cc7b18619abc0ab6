package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	// networksWord matches the folded names that people give the networks annotation.
	networksWord = lazy.Regexp(`^(multus|cni|additional|secondary|extra|pod)?\.?` +
		`((net(work)?s?(names?)?|nads?|net(work)?attach(ment)?s?(def(inition)?s?)?)[0-9]*)?$`)
	// otherSoftware has words from the prefixes of those who read a network's name from a key of their own.
	otherSoftware = []string{
		"calico", "cilium", "ovn", "istio", "kuma", "linkerd", "consul", "kubevirt", "harvester", "cattle", "openshift",
		"spidernet", "danm", "contrail", "juniper", "tencent", "gke", "aws", "azure", "alibaba", "vmware", "antrea",
		"opnfv", "nephio", "metallb", "kube-vip", "traefik", "docker", "kompose", "networkservicemesh", "netlayer",
	}
	// pluginKeys are the other names that are in use under Multus's prefix.
	pluginKeys = []string{
		"network-status", "networks-status", "policy-for", "resourceName", "nodeSelector", "service-network",
	}
)

// checkAnnotationKeys finds the keys that are meant for Multus, and that it does not read.
func (c *checker) checkAnnotationKeys(annotations *source.Node) {
	if annotations == nil {
		return
	}
	networks := annotations.Field(device.NetworksAnnotation)
	hasDefault := annotations.Field(device.DefaultNetworkAnnotation) != nil
	asked := map[string]bool{}
	for _, key := range multusAnnotations {
		for _, name := range networkNamesIn(annotations.Get(key)) {
			asked[name] = true
		}
	}
	isLost := func(name string) bool { return !asked[name] && c.namesake(name) != nil }
	for _, field := range annotations.Fields {
		field = joinDotted(field)
		prefix, name := splitKey(field.Key)
		lost := func() bool { return slices.ContainsFunc(networkNamesIn(field.Value), isLost) }
		switch isMultus := strings.Contains(prefix, "cni.cncf") || strings.Contains(prefix, "multus"); {
		case field.Key == device.NetworksAnnotation && networks != nil:
			if field.Value.Str() != networks.Value.Str() {
				c.warnf(ruleAnnotationIgnored, field.Pos,
					"this key comes again on line %d and only the last counts, so the pod starts without these "+
						"networks; list them all in one, with commas", networks.Pos.Line)
			}
		case slices.Contains(pluginKeys, name):
		case suggest.Closest(name, []string{"default-network"}) != "":
			if !hasDefault && (isMultus || isOpenPrefix(prefix) && lost()) {
				c.warnf(ruleAnnotationIgnored, field.Pos,
					"Multus does not know this annotation, so the pod gets the cluster's own default network; %s",
					suggest.DidYouMean(device.DefaultNetworkAnnotation))
			}
		case networks == nil && (suggest.Closest(field.Key, []string{device.NetworksAnnotation}) != "" ||
			isMultus && name == "networks"):
			c.warnOfKey(field, networks)
		case isMultus && networks != nil && name != "name" && name != "namespace" && selectionKeys[name] != nil:
			c.warnf(ruleAnnotationIgnored, field.Pos,
				`Multus does not know this annotation, so it has no effect; put %q in the network's entry, `+
					`in the JSON form of %s`, name, device.NetworksAnnotation)
		case (isMultus || isOpenPrefix(prefix) && networksWord().MatchString(suggest.Fold(name))) && lost():
			c.warnOfKey(field, networks)
		}
	}
}

func (c *checker) warnOfKey(field source.Field, networks *source.Field) {
	cure := suggest.DidYouMean(device.NetworksAnnotation)
	if networks != nil {
		cure = "add them to the list in " + device.NetworksAnnotation
	} else if field.Key == device.NetworksAnnotation {
		cure = "write it as one key, with its dots"
	}
	c.warnf(ruleAnnotationIgnored, field.Pos,
		"Multus does not know this annotation, so the pod starts without the networks; %s", cure)
}

// joinDotted undoes what helm --set does to a key whose dots are not escaped.
func joinDotted(field source.Field) source.Field {
	if inner := field.Value.Get("v1", "cni", "cncf", "io/networks"); field.Key == "k8s" && inner != nil {
		return source.Field{Key: device.NetworksAnnotation, Pos: field.Pos, Value: inner}
	}
	return field
}

// splitKey gives the prefix in lower case. It allows for a dot in place of the slash.
func splitKey(key string) (prefix, name string) {
	at := strings.LastIndex(key, "/")
	if at < 0 {
		at = strings.LastIndex(key, ".")
	}
	return strings.ToLower(key[:at+1]), key[at+1:]
}

func isOpenPrefix(prefix string) bool {
	return !slices.ContainsFunc(otherSoftware, func(word string) bool { return strings.Contains(prefix, word) })
}

var jsonName = lazy.Regexp(`"name"\s*:\s*"([^"]*)"`)

// networkNamesIn picks the names from what is or resembles a networks annotation, and reports nothing.
func networkNamesIn(value *source.Node) (names []string) {
	for _, item := range value.Elements() {
		names = append(names, cmp.Or(item.Str(), item.Get("name").Str()))
	}
	if strings.Contains(value.Str(), "{") {
		for _, match := range jsonName().FindAllStringSubmatch(value.Text, -1) {
			names = append(names, match[1])
		}
		return names
	}
	for item := range strings.SplitSeq(value.Str(), ",") {
		item, _, _ = strings.Cut(item[strings.LastIndex(item, "/")+1:], "@")
		names = append(names, strings.Trim(item, " \t\n[]\"'"))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
