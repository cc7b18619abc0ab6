package check

import (
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

// checkMachine is given each node of a custom resource, and acts on those that are part of a virtual machine.
func (c *checker) checkMachine(p pod, node *source.Node) {
	if name := node.Get("multus", "networkName"); name.Str() != "" && p.isMachine() {
		c.checkMachineNetwork(p, name, config{node.Get("multus")}.isTrue("default"))
	}
}

// checkMachineNetwork looks up the [NAMESPACE/]NAME that KubeVirt puts in the annotation of a virtual machine's pod.
func (c *checker) checkMachineNetwork(p pod, written *source.Node, asDefault bool) {
	namespace, name, qualified := strings.Cut(written.Text, "/")
	if !qualified {
		namespace, name = "", namespace
	}
	if namespace != "" && !isDNSLabel(namespace) {
		return
	}
	s := newSelection(written.Pos, namespace, name, "")
	c.checkIsolation(p, s, asDefault)
	if asDefault {
		c.checkPrimaryRequest(s)
	}
	n := c.findNetwork(p, s)
	if n != nil && len(n.plugins) > 0 && (n.plugins[0].is("macvlan") || n.plugins[0].is("ipvlan")) {
		c.warnf(ruleRequest, written.Pos,
			"%s is a network of type %s, whose frames do not reach a virtual machine behind the pod's interface; "+
				"use bridge, ovs or macvtap", n.ID(), n.plugins[0].typ)
	}
}
