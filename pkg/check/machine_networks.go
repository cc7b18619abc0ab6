package check

import (
	"cmp"
	"net"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/source"
)

// checkMachineNetworks holds a virtual machine against the NADs that it names.
func (c *checker) checkMachineNetworks(m machine) {
	links := byName(m.interfaces)
	var selections []config
	var attachments []attachment
	for _, written := range m.networks {
		link, name := links[written.text("name")], written.Get("multus", "networkName")
		if written.text("multus", "networkName") == "" || link.text("state") == "absent" {
			continue
		}
		asDefault := written.isTrue("multus", "default")
		n := c.findMachineNetwork(m, name, asDefault)
		if n == nil || len(n.plugins) == 0 || isTemplate(n.Network) {
			continue
		}
		attachments = append(attachments, attachment{n, name.Pos, len(selections)})
		selections = append(selections, machineSelection(name.Pos, link, n))
		c.checkMachineAddress(name.Pos, n)
		switch {
		case link.has("sriov"):
			c.checkPassedDevice(name.Pos, n)
		case link.has("binding"):
			// A binding plugin connects the guest in its own way.
		case n.plugins[0].is("macvlan", "ipvlan"):
			c.warnf(ruleRequest, name.Pos,
				"%s is a network of type %s, whose frames do not reach a virtual machine behind the pod's interface; "+
					"use bridge, ovs or macvtap", n.ID(), n.plugins[0].typ)
		case link.has("bridge"):
			c.checkBridgedGuest(m, name.Pos, link, n, asDefault)
		}
	}
	if m.whole {
		c.addWorkload(m.pod, config{m.spec.Node}, selections, attachments)
	}
}

// machineSelection is the entry that KubeVirt writes into the pod's annotation.
func machineSelection(pos source.Position, link entry, n *network) config {
	s := newSelection(pos, n.Namespace, n.Name, "")
	if mac, err := net.ParseMAC(link.text("macAddress")); err == nil {
		value := &source.Node{Kind: source.String, Text: mac.String(), Pos: link.At("macAddress")}
		s.Fields = append(s.Fields, source.Field{Key: "mac", Pos: value.Pos, Value: value})
	}
	return s
}

// findMachineNetwork looks up the [NAMESPACE/]NAME that KubeVirt puts in the annotation of a virtual machine's pod.
func (c *checker) findMachineNetwork(m machine, written *source.Node, asDefault bool) *network {
	namespace, name := splitNetworkName(written.Text)
	if !isSubdomain(name) || namespace != "" && !isDNSLabel(namespace) {
		// Multus gets a default network as it is written, and reads more forms than KubeVirt.
		c.reportf(!asDefault, ruleMachine, written.Pos,
			"no NAD can be found by %q, so the virtual machine would not start; "+
				"write one [NAMESPACE/]NAME, in lower case and with no @INTERFACE", written.Text)
		return nil
	}
	s := newSelection(written.Pos, namespace, name, "")
	if asDefault {
		c.checkPrimaryRequest(s)
	}
	if own := m.object.Namespace; own != "" && !isDNSLabel(own) || own == "" && m.inside {
		// The namespace is chosen later, so only a network that is plainly meant is compared.
		n, _ := c.lookUp(networkID{cmp.Or(namespace, own), name}, written.Pos.File)
		return n
	}
	c.checkIsolation(m.pod, s, asDefault)
	n := c.findNetwork(m.pod, s)
	if n == nil || !asDefault || namespace != "" {
		return n
	}
	if _, exists := c.lookUp(networkID{device.DefaultNetworkNamespace, name}, written.Pos.File); !exists {
		c.warnf(ruleRequest, written.Pos,
			"Multus looks for a default network in %s, not beside the virtual machine, which would not start; write %s",
			device.DefaultNetworkNamespace, n.ID())
	}
	return n
}

func (c *checker) checkMachineAddress(pos source.Position, n *network) {
	a := n.addressing
	if a.typ != "static" || a.owner.hasArguments() || a.owner.isTrue("useInterfaceNetwork") {
		return
	}
	if !a.ipam.has("addresses") || a.ipam.value("addresses").Kind == source.List && len(a.ipam.list("addresses")) == 0 {
		c.reportf(c.inOneCluster(pos, n.Tree.Pos) && a.owner.known != nil, ruleRequest, pos,
			`%s has static IPAM with no addresses and a virtual machine cannot give any, so it would not start; `+
				`give the network "ipam": {}, and set the address in the guest`, n.ID())
	}
}

// checkPassedDevice is for the binding sriov, which hands the guest the VF that a device plugin gave the pod.
func (c *checker) checkPassedDevice(pos source.Position, n *network) {
	const outcome = "so sriov has no VF to pass to the guest"
	certain := c.inOneCluster(pos, n.Tree.Pos)
	switch first := n.plugins[0]; {
	case n.pool != nil && n.resource() == "":
		c.reportf(certain, ruleRequest, pos, "the pool of %s has no resource, %s; give it one", n.ID(), outcome)
	case n.pool != nil && !n.isVFIO():
		c.warnf(ruleRequest, pos, "the VFs of %s stay with the kernel's driver, %s; give the pool driver = %q",
			n.ID(), outcome, device.VFIODriver)
	case n.resource() != "" || first.waitsForDevice():
		// A network that waits for a device in vain has a finding of its own.
	default:
		c.reportf(certain && first.known != nil, ruleRequest, pos,
			"%s names no resource, %s; annotate it with %s, or write bridge: {}",
			n.ID(), outcome, resourceNameAnnotation)
	}
}

// setsOwnRoutes reports whether cloud-init configures the guest's interfaces.
func (m machine) setsOwnRoutes() bool {
	hasNetworkData := func(f *source.Field) bool {
		return len(entry{f.Value}.keysOf("networkData", "networkDataBase64", "networkDataSecretRef")) > 0
	}
	return slices.ContainsFunc(m.spec.list("volumes"), func(volume entry) bool {
		return slices.ContainsFunc(volume.keysOf("cloudInitNoCloud", "cloudInitConfigDrive"), hasNetworkData)
	})
}

// checkBridgedGuest is for the binding bridge, which gives the guest the IPv4 address and routes of the pod by DHCP.
func (c *checker) checkBridgedGuest(m machine, pos source.Position, link entry, n *network, asDefault bool) {
	first, a := n.plugins[0], n.addressing
	if n.isVFIO() {
		c.reportf(c.inOneCluster(pos, n.Tree.Pos), ruleRequest, pos,
			"%s gives a vfio device and no interface to bridge, so the virtual machine would not start; "+
				"write sriov: {}", n.ID())
		return
	}
	if asDefault && first.is("bridge") && first.isTrue("macspoofchk") && !link.lacks("macAddress") &&
		!first.has("mac") {
		c.warnf(ruleRequest, link.At("macAddress"),
			"KubeVirt does not pass this address on for a default network, so macspoofchk of %s drops the guest's "+
				"frames; remove one of the two", n.ID())
	}
	index := slices.IndexFunc(a.subnets, func(s subnet) bool { return s.prefix.Addr().Is4() })
	if index < 0 || !a.whole || a.owner.known == nil || a.owner.is("ptp") {
		return
	}
	if slices.ContainsFunc(n.plugins, func(p plugin) bool { return p.known == nil }) {
		return // it may add routes
	}
	s := a.subnets[index]
	hasRoutes := a.owner.isTrue("isDefaultGateway") || a.ipam.str("routes") != "" ||
		slices.ContainsFunc(a.ipam.list("routes"), func(route *source.Node) bool {
			return !parseCIDR(config{route}.str("dst")).Addr().Is6()
		})
	mover := slices.IndexFunc(n.plugins, func(p plugin) bool {
		return p.is("vrf") || p.is("sbr") && !p.has("table") && !p.isTrue("addSourceHints")
	})
	const noRoute = "KubeVirt does not start a virtual machine whose interface has an address and no route"
	holder := s.config
	if s.key == "range" {
		holder = a.ipam
	}
	switch {
	case mover >= 0:
		c.warnf(ruleRequest, pos, "%s moves the routes of %s out of the main table, and %s; use a network without it",
			n.plugins[mover].typ, n.ID(), noRoute)
	case hasRoutes:
	case s.prefix.IsSingleIP() && len(a.subnets) == 1:
		c.warnf(ruleRequest, pos, "%s gives only %s, and %s; give the address its subnet's length",
			n.ID(), s.prefix, noRoute)
	case parseIP(holder.str("gateway")).Is4() && !a.owner.isGateway() && !n.isNeverDefault() && !m.setsOwnRoutes():
		c.warnf(ruleRequest, holder.keyAt("gateway"),
			`KubeVirt takes a guest's router from the routes, and gateway adds none, so a virtual machine gets no `+
				`router on this network; add "routes" to ipam, such as [{"dst": "0.0.0.0/0"}], or remove gateway`)
	}
}
