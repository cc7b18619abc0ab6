package check

import (
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleDeviceMissing = source.Rule{
		Name: "device-missing",
		Doc: "Nothing names the device of sriov or host-device, or a pod requests too few. " +
			"Without a spec, a pod may request none, as a webhook often adds that.",
	}
	ruleDeviceTaken = source.Rule{
		Name: "device-taken",
		Doc: "Workloads need more interfaces than a network or pool has on a node, " +
			"as with replicas or a rolling update.",
	}

	deviceRules = []source.Rule{ruleDeviceMissing, ruleDeviceTaken}
)

var (
	pciAddress      = lazy.Regexp(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	deviceSelectors = []string{"device", "hwaddr", "kernelpath", "pciBusID"}
)

// selectors are the keys by which host-device is told its device, the one that counts first.
func (p plugin) selectors() []string {
	return slices.DeleteFunc(slices.Clone(deviceSelectors), func(key string) bool { return p.str(key) == "" })
}

func checkHostDevice(c *checker, n *network, p plugin) {
	selectors := p.selectors()
	if len(selectors) == 0 {
		if !p.declares("deviceID") && !p.has("runtimeConfig") {
			c.requireResource(n, p, "device", "device, hwaddr, kernelpath or pciBusID")
		}
		return
	}
	for _, key := range selectors[1:] {
		c.warnf(ruleKeyIgnored, p.keyAt(key), "host-device finds the device by %s, not by %s; keep one",
			selectors[0], key)
	}
	switch key := selectors[0]; {
	case key == "hwaddr":
		c.checkShape(p.setting(key), aHardwareAddr)
	case key == "kernelpath" && !strings.HasPrefix(p.str(key), "/sys/devices/"):
		c.errorf(ruleValueChoice, p.at(key),
			"host-device refuses a kernelpath outside /sys/devices/, so pods would not start; "+
				"give the device's real path")
	case key == "pciBusID":
		c.checkPCIAddress(n, p, key)
	}
}

func (c *checker) checkPCIAddress(n *network, p plugin, key string) {
	// Multus overwrites the key with the resource's device.
	if address := p.str(key); address != "" && !pciAddress().MatchString(address) && n.resource() == "" {
		c.errorf(ruleValueChoice, p.at(key),
			"no device has the PCI address %q, so pods would not start; write it in full and in lower case, "+
				"such as 0000:3b:02.0", address)
	}
}

// resource names the device plugin's pool that the network's device comes from, if any.
func (n *network) resource() string {
	if n.pool != nil {
		return n.pool.Resource
	}
	return n.Annotations[resourceNameAnnotation]
}

func (c *checker) requireResource(n *network, p plugin, key, alternatives string) {
	if name := n.resource(); name != "" {
		if !strings.Contains(name, "/") || !isQualifiedKey(name) {
			c.warnf(ruleDeviceMissing, n.Tree.At("metadata", "annotations", resourceNameAnnotation),
				"no device plugin can offer a resource named %q, so %s gets no device from one; "+
					"write it as the node's allocatable resources show it, such as intel.com/sriov_netdevice",
				name, p.typ)
		}
		return
	}
	if annotations := n.Tree.Get("metadata", "annotations"); annotations != nil {
		for _, field := range annotations.Fields {
			if field.Key != resourceNameAnnotation &&
				(strings.HasSuffix(field.Key, "resourceName") ||
					suggest.Closest(field.Key, []string{resourceNameAnnotation}) != "") {
				c.errorf(ruleDeviceMissing, field.Pos,
					"Multus does not know this annotation, so %s gets no device and pods would not start; %s",
					p.typ, suggest.DidYouMean(resourceNameAnnotation))
				return
			}
		}
	}
	c.errorf(ruleDeviceMissing, p.placeOfMissing(key),
		"%s is given no device, so pods would not start; set %s, or annotate the NAD with %s",
		p.typ, alternatives, resourceNameAnnotation)
}

// waitsForDevice reports whether p needs a device and names none itself.
func (p plugin) waitsForDevice() bool {
	return p.is("sriov") && !p.has("deviceID") || p.is("host-device") && len(p.selectors()) == 0
}

// checkResources counts devices, as the kubelet sets aside only those that the containers ask for.
func (c *checker) checkResources(podSpec config, attachments []attachment) {
	if !podSpec.has("containers") || podSpec.has("resourceClaims") {
		return
	}
	needed := map[string]int{}
	for _, a := range attachments {
		name := a.network.resource()
		if name == "" || !a.network.plugins[0].waitsForDevice() {
			continue
		}
		needed[name]++
		if asked := amountAsked(podSpec, name); needed[name] == asked+1 && (asked > 0 || c.spec != nil ||
			asksForSibling(podSpec, name)) {
			c.warnf(ruleDeviceMissing, a.pos,
				"%s needs a device of %s and the pod asks for %d in all, so it would not start; "+
					"put one for each such network in a container's resources.limits", a.network.ID(), name, asked)
		}
	}
}

// asksForSibling finds another resource of the same vendor. A pod whose devices a webhook adds names none.
func asksForSibling(podSpec config, resource string) bool {
	vendor, _, _ := strings.Cut(resource, "/")
	return slices.ContainsFunc(podSpec.list("containers"), func(container *source.Node) bool {
		limits := container.Get("resources", "limits")
		return limits != nil && slices.ContainsFunc(limits.Fields, func(limit source.Field) bool {
			return strings.HasPrefix(limit.Key, vendor+"/") && (strings.HasPrefix(limit.Key, resource) ||
				suggest.Closest(limit.Key, []string{resource}) != "")
		})
	})
}

func amountAsked(podSpec config, resource string) (total int) {
	for _, container := range slices.Concat(podSpec.list("containers"), podSpec.list("initContainers")) {
		if amount := container.Get("resources", "limits", resource); amount != nil {
			count, _ := strconv.Atoi(amount.Text) // Devices come in whole numbers.
			total += count
		}
	}
	return total
}
