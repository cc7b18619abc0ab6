package check

import (
	"slices"
	"strings"
)

const (
	hostnameLabel    = "kubernetes.io/hostname"
	requiredAffinity = "requiredDuringSchedulingIgnoredDuringExecution"
)

// placement is what the files say about the nodes of a workload's pods.
type placement struct {
	// node is the one node that the pods can run on, or empty.
	node string
	// unnamed says that there is one such node, whose name is yet to be filled in.
	unnamed bool
	// selector is equal for workloads that have the same choice of nodes, and empty if that is all.
	selector string
	// unclear says that the choice of nodes is limited in a way that is not followed here.
	unclear bool
	// apart says that the scheduler may keep the pods from others, and spread that a rule to do so is written.
	apart, spread bool
}

func (c *checker) placementOf(podSpec config) placement {
	if c.hasOneNode() {
		return placement{node: "the only node"}
	}
	affinity := podSpec.child("affinity")
	away, spread := affinity.child("podAntiAffinity"), len(podSpec.list("topologySpreadConstraints")) > 0
	terms := affinity.child("nodeAffinity").child(requiredAffinity).list("nodeSelectorTerms")
	where := placement{
		unclear: len(terms) > 0 || affinity.has("podAffinity"),
		apart:   spread || away.Node != nil,
		spread: spread || len(away.list(requiredAffinity)) > 0 ||
			len(away.list("preferredDuringSchedulingIgnoredDuringExecution")) > 0,
	}
	names := []string{podSpec.str("nodeName"), podSpec.Get("nodeSelector", hostnameLabel).Str()}
	if len(terms) == 1 {
		term := config{terms[0]}
		for _, item := range slices.Concat(term.list("matchExpressions"), term.list("matchFields")) {
			match := config{item}
			if key, values := match.str("key"), match.list("values"); len(values) == 1 &&
				match.str("operator") == "In" && (key == hostnameLabel || key == "metadata.name") {
				names = append(names, values[0].Str())
			}
		}
	}
	for _, name := range names {
		if isSubdomain(name) {
			return placement{node: "the node " + name, apart: where.apart}
		} else if name != "" {
			return placement{unnamed: true, unclear: true}
		}
	}
	var labels []string
	if selector := podSpec.value("nodeSelector"); selector != nil {
		for _, field := range selector.Fields {
			// Every node that runs these plugins has this label.
			if field.Key != "kubernetes.io/os" {
				labels = append(labels, field.Key+"="+field.Value.Text)
			}
		}
	}
	slices.Sort(labels)
	where.selector = strings.Join(labels, ",")
	return where
}

// spreads reports whether a workload is written to run on several nodes. Replicas alone do not say so, as
// they are as common on a single node.
func (where placement) spreads(count podCount) bool {
	return where.node == "" && !where.unnamed && (count.onEachNode || count.pods > 1 && where.spread)
}
