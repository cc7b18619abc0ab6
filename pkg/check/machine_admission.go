package check

import (
	"cmp"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// masqueradeMAC is the address of the bridge that masquerade makes in the pod.
const masqueradeMAC = "02:00:00:00:00:00"

var (
	machineSources = []string{"pod", "multus", "resourceClaim"}
	// removedBindings have the network that each needed, and the cure.
	removedBindings = map[string]struct{ source, cure string }{
		"slirp":   {"pod", "use masquerade"},
		"passt":   {"pod", "use masquerade, or the binding plugin passt"},
		"macvtap": {"multus", "register its binding plugin and write binding: {name: macvtap}"},
	}
	machineBindings = slices.AppendSeq(
		[]string{"bridge", "masquerade", "sriov", "passtBinding", "binding"}, maps.Keys(removedBindings))
)

// refusef reports what KubeVirt's webhook or schema does not let into a cluster.
func (c *checker) refusef(pos source.Position, format string, args ...any) {
	c.errorf(ruleMachine, pos, "KubeVirt refuses "+format, args...)
}

func (c *checker) checkAdmission(m machine) {
	c.checkMachineValue(m, setting{Node: m.spec.Get("networks"), key: "networks"}, machineNetworks)
	c.checkMachineValue(m,
		setting{Node: m.spec.Get("domain", "devices", "interfaces"), key: "interfaces"}, machineInterfaces)
	c.checkPairs(m)
	c.checkSources(m)
	c.checkResourceClaims(m)
	c.checkBootOrders(m)
	c.checkProbes(m)
	networks := byName(m.networks)
	for _, link := range m.interfaces {
		network := networks[link.text("name")]
		c.checkBinding(m, link, network)
		c.checkState(m, link, network)
		// The webhook reads the ports of no other network.
		if network.has("pod") {
			c.checkPorts(m, link)
			c.checkPortRanges(link)
		}
	}
}

func byName(entries []entry) map[string]entry {
	named := make(map[string]entry, len(entries))
	for _, e := range entries {
		if name := e.text("name"); name != "" {
			named[name] = e
		}
	}
	return named
}

// checkUnique reports each entry whose value under key an earlier one has.
func (c *checker) checkUnique(entries []entry, key, what string) {
	first := map[string]*source.Node{}
	for _, e := range entries {
		value := e.value(key)
		if value == nil || value.Text == "" || isUnfilled(value) {
			continue
		}
		if other := first[value.Text]; other != nil {
			c.refusef(value.Pos, "two %s with the %s %s, and the other is at %s; give each its own",
				what, key, value.JSON(), other.Pos)
		} else {
			first[value.Text] = value
		}
	}
}

func (c *checker) checkPairs(m machine) {
	c.checkUnique(m.networks, "name", "networks")
	c.checkUnique(m.interfaces, "name", "interfaces")
	isNameless := func(e entry) bool { return e.text("name") == "" }
	if !m.whole || slices.ContainsFunc(slices.Concat(m.networks, m.interfaces), isNameless) {
		return
	}
	without := func(entries []entry, others map[string]entry) []entry {
		isPaired := func(e entry) bool { return others[e.text("name")].Node != nil }
		return slices.DeleteFunc(slices.Clone(entries), isPaired)
	}
	networks, links := without(m.networks, byName(m.interfaces)), without(m.interfaces, byName(m.networks))
	if len(networks) == 1 && len(links) == 1 {
		c.refusef(networks[0].At("name"),
			"the network %q, as no interface has that name, and the interface %q at %s has no network; "+
				"give both one name", networks[0].text("name"), links[0].text("name"), links[0].At("name"))
		return
	}
	for _, network := range networks {
		c.refusef(network.At("name"),
			"the network %q, as no interface has that name; add one under domain.devices.interfaces",
			network.text("name"))
	}
	for _, link := range links {
		c.refusef(link.At("name"), "the interface %q, as no network has that name; add one under networks",
			link.text("name"))
	}
}

// isPrimary reports whether the network is that of the pod's eth0.
func (e entry) isPrimary() bool { return e.has("pod") || e.isTrue("multus", "default") }

// bareKey finds the one of the keys that has no value, and so counts as absent.
func (e entry) bareKey(keys ...string) *source.Field {
	for _, key := range keys {
		if field := e.Field(key); field != nil && field.Value.Kind == source.Null {
			return field
		}
	}
	return nil
}

func (c *checker) checkSources(m machine) {
	var primary entry
	for _, network := range m.networks {
		switch sources := network.keysOf(machineSources...); {
		case len(sources) > 1:
			c.refusef(sources[1].Pos, "a network with both %s and %s; make them two networks, or keep one",
				sources[0].Key, sources[1].Key)
		case len(sources) == 1 || !m.whole:
		case network.bareKey("pod") != nil:
			c.refusef(network.bareKey("pod").Pos, "this network, as pod with no value counts as absent; write pod: {}")
		default:
			c.refusef(network.Pos, "a network with no source; add pod: {}, or multus with a networkName under it")
		}
		if !network.isPrimary() {
			continue
		}
		if primary.Node != nil {
			c.refusef(cmp.Or(network.Field("pod"), network.Get("multus").Field("default")).Pos,
				"a second pod or default network, and the first is at %s; make one a multus network without default",
				primary.Pos)
		} else {
			primary = network
		}
	}
}

// checkResourceClaims is for the networks that take their device from dynamic resource allocation.
func (c *checker) checkResourceClaims(m machine) {
	declared := m.spec.list("resourceClaims")
	claims, taken := byName(declared), map[[2]string]bool{}
	knowsAll := m.whole && len(claims) == len(declared) && isReadable(m.spec.value("resourceClaims"), declared)
	hasMultus := slices.ContainsFunc(m.networks,
		func(e entry) bool { return e.has("multus") && !e.has("resourceClaim") })
	for _, network := range m.networks {
		claim := entry{network.value("resourceClaim")}
		key := [2]string{claim.text("claimName"), claim.text("requestName")}
		switch {
		case claim.Node == nil:
		case hasMultus:
			c.refusef(network.Field("resourceClaim").Pos,
				"resourceClaim and multus networks in one virtual machine; use one kind")
		case key[0] == "" || key[1] == "":
		case knowsAll && claims[key[0]].Node == nil:
			c.refusef(claim.At("claimName"), "the claim %q, as resourceClaims does not list it; add it there", key[0])
		case taken[key]:
			c.refusef(claim.At("requestName"), "two networks with one request of a claim; give each its own")
		}
		taken[key] = true
	}
}

func (c *checker) checkBinding(m machine, link, network entry) {
	bindings := link.keysOf(machineBindings...)
	switch {
	case len(bindings) == 0:
		c.checkWithoutBinding(m, link, network)
	case len(bindings) == 1:
	case link.has("binding") && len(link.keysOf("bridge", "masquerade", "sriov")) > 0:
		c.refusef(link.Field("binding").Pos, "an interface with both a binding plugin and another binding; keep one")
	default:
		c.warnf(ruleMachine, bindings[1].Pos,
			"KubeVirt 1.9 refuses an interface with both %s and %s, and earlier releases may ignore one; keep one",
			bindings[0].Key, bindings[1].Key)
	}
	kind := ""
	if sources := network.keysOf(machineSources...); len(sources) == 1 {
		kind = sources[0].Key
	}
	for _, binding := range bindings {
		c.checkBindingFits(binding, kind)
	}
	if link.has("masquerade") {
		c.checkMasquerade(link, entry{network.Get("pod")})
	}
}

func (c *checker) checkWithoutBinding(m machine, link, network entry) {
	if !m.whole || m.hasPreference && !network.has("multus") {
		return
	}
	const outcome = "KubeVirt 1.9 refuses an interface with no binding, and earlier releases cannot start it"
	if field := link.bareKey("bridge", "masquerade", "sriov", "passtBinding"); field != nil {
		c.errorf(ruleMachine, field.Pos, "%s with no value counts as absent; %s; write %[1]s: {}", field.Key, outcome)
	} else if network.has("pod") {
		c.errorf(ruleMachine, link.Pos, "%s; add masquerade: {}", outcome)
	} else {
		c.errorf(ruleMachine, link.Pos, "%s; add one, such as bridge: {}", outcome)
	}
}

// checkBindingFits is given the source of the interface's network, or nothing if that is not known.
func (c *checker) checkBindingFits(binding *source.Field, kind string) {
	switch removed, isRemoved := removedBindings[binding.Key]; {
	case kind == "resourceClaim" && binding.Key != "sriov" && binding.Key != "binding":
		c.refusef(binding.Pos, "%s on a resourceClaim network; use sriov or a binding plugin", binding.Key)
	case kind == "multus" && (binding.Key == "masquerade" || binding.Key == "passtBinding" || removed.source == "pod"):
		c.refusef(binding.Pos, "%s on a multus network, as it works on the pod network alone; write bridge: {}",
			binding.Key)
	case kind == "pod" && removed.source == "multus":
		c.refusef(binding.Pos, "%s on the pod network; write masquerade: {}", binding.Key)
	case isRemoved:
		c.warnf(ruleMachine, binding.Pos, "KubeVirt 1.3 and later refuse the binding %s; %s", binding.Key, removed.cure)
	case kind == "pod" && binding.Key == "sriov":
		c.warnf(ruleMachine, binding.Pos,
			"the pod network has no VF to pass to the guest; use a multus network, or write masquerade: {}")
	}
}

func (c *checker) checkMasquerade(link, podNetwork entry) {
	if link.text("macAddress") == masqueradeMAC {
		c.refusef(link.At("macAddress"), "%s, which masquerade keeps for its own bridge; choose another", masqueradeMAC)
	}
	for _, key := range []string{"vmNetworkCIDR", "vmIPv6NetworkCIDR"} {
		text := podNetwork.text(key)
		// KubeVirt reads each only in a pod with an address of that family.
		if prefix := parseCIDR(withoutLeadingZeros(text)); text != "" &&
			(!prefix.IsValid() || prefix.Bits() > prefix.Addr().BitLen()-2) {
			c.warnf(ruleMachine, podNetwork.At(key),
				"masquerade cannot take a gateway's and a guest's address from %q, so the virtual machine would not "+
					"start; write a subnet of four addresses or more, or leave %s out", text, key)
		}
	}
}

func (c *checker) checkState(m machine, link, network entry) {
	switch state, pos := link.text("state"), link.At("state"); {
	case (state == "up" || state == "down") && link.has("sriov"):
		c.refusef(pos, "the state %s on an sriov interface; remove it", state)
	case state != "absent":
	case network.isPrimary():
		c.refusef(pos, "to unplug the pod or default network; remove the interface and its network instead")
	case m.whole && !link.has("bridge"):
		c.refusef(pos, "to unplug an interface whose binding is not bridge; remove it and its network instead")
	}
}

func (c *checker) checkPorts(m machine, link entry) {
	c.checkMachineValue(m, setting{Node: link.Get("ports"), key: "ports"}, machinePorts)
	c.checkUnique(link.list("ports"), "name", "ports")
}

// checkPortRanges only warns, as releases before 1.9 drop the key.
func (c *checker) checkPortRanges(link entry) {
	const maxRanges = 10
	refuse := func(pos source.Position, what string) {
		c.warnf(ruleMachine, pos, "KubeVirt has portRanges since 1.9, and refuses %s", what)
	}
	ranges := link.list("portRanges")
	switch pos := link.At("portRanges"); {
	case len(ranges) == 0:
	case link.has("ports"):
		refuse(pos, "them beside ports; keep one")
	case !link.has("masquerade") && len(link.keysOf(machineBindings...)) > 0:
		refuse(pos, "them without masquerade; use ports")
	case len(ranges) > maxRanges:
		refuse(ranges[maxRanges].Pos, "more than 10; join some")
	default:
		for i, r := range ranges {
			start, hasStart := r.number("start")
			end, hasEnd := r.number("end")
			overlaps := func(other entry) bool {
				otherStart, known := other.number("start")
				otherEnd, _ := other.number("end")
				return known && other.text("protocol") == r.text("protocol") && start <= otherEnd && otherStart <= end
			}
			switch protocol := r.text("protocol"); {
			case !hasStart || !hasEnd || protocol == "":
			case !slices.Contains(portProtocols, protocol):
				refuse(r.At("protocol"), "this protocol; "+suggest.Cure(protocol, portProtocols))
			case start < 1 || end < start || end > maxPort:
				refuse(r.Pos, "this one; give a start and an end from 1 to 65535, in that order")
			case slices.ContainsFunc(ranges[:i], overlaps):
				refuse(r.Pos, "one that overlaps another; join them")
			}
		}
	}
}

func (c *checker) checkBootOrders(m machine) {
	if slices.ContainsFunc(m.interfaces, func(link entry) bool { return link.has("bootOrder") }) {
		c.checkUnique(slices.Concat(m.spec.list("domain", "devices", "disks"), m.interfaces), "bootOrder", "devices")
	}
}

func (c *checker) checkProbes(m machine) {
	attach := m.spec.value("domain", "devices", "autoattachPodInterface")
	getsDefault := len(m.networks) == 0 && (attach == nil || attach.Text != "false")
	mayBePod := func(network entry) bool { return !network.has("multus") && !network.has("resourceClaim") }
	if !m.whole || getsDefault || slices.ContainsFunc(m.networks, mayBePod) {
		return
	}
	for _, probe := range []string{"readinessProbe", "livenessProbe"} {
		for _, field := range (entry{m.spec.Get(probe)}).keysOf("httpGet", "tcpSocket") {
			c.refusef(field.Pos, "a probe by %s with no pod network; add that network, or use guestAgentPing",
				field.Key)
		}
	}
}
