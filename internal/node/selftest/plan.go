package selftest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"
	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/sriov"
)

// placeholderIPAM satisfies ipvlan, which refuses to go without an address. RFC 3927 lets no host pick this one.
const placeholderIPAM = `{"type":"static","addresses":[{"address":"169.254.255.254/32"}]}`

// plan is a way to attach a network that takes nothing from a pod.
type plan struct {
	list   *libcni.NetworkConfigList
	main   cniconf.Plugin
	host   *host.Interface
	ifName string
	// spare is set for a network on a pool.
	spare sriov.Spare
	// withoutIPAM means that the network's own IPAM is left out, as its address may be a pod's.
	withoutIPAM bool
}

// newPlan returns an error that says why not, if there is no such way.
func newPlan(nad device.Object, all []device.Object, spare sriov.Spare) (*plan, error) {
	config, err := cniconf.ParseNAD(nad)
	if err != nil {
		return nil, err
	}
	p := &plan{main: config.Main(), host: host.InterfaceOf(config.Main()), ifName: "net1", spare: spare}
	p.withoutIPAM = p.main.IPAM.Type != "" && !isProbed(p.main.IPAM.Type, cniconf.Addresses)
	if nad.Metadata.Annotations[device.ResourceNameAnnotation] != "" && p.main.Pool == "" {
		return nil, errors.New("its device comes from a device plugin, which serves only pods")
	}
	if err := p.checkConfig(config); err != nil {
		return nil, err
	}
	if err := p.checkInterface(all); err != nil {
		return nil, err
	}
	if name := cniconf.ExpectedInterface(nad.Spec.Config); name != "" {
		p.ifName = name
	} else if p.main.Type == "host-device" && p.host.Link != nil {
		// Should we be killed, the kernel hands the device back under this name.
		p.ifName = p.host.Link.Attrs().Name
	}
	p.list, err = p.safeConfig(config)
	return p, err
}

func isProbed(plugin string, role cniconf.Role) bool {
	kind := cniconf.Lookup(plugin)
	return kind.Probed && kind.Role == role
}

func (p *plan) checkConfig(config cniconf.Config) error {
	role := cniconf.Main
	for _, plugin := range config.Plugins {
		if !isProbed(plugin.Program(), role) {
			return fmt.Errorf("plugin %s may need a real pod, or take what a pod has", plugin.Type)
		}
		role = cniconf.Meta
	}
	switch main := p.main; {
	case main.LinkInContainer:
		return errors.New("its master is inside a pod")
	case cniconf.IsPassthru(main.Type, main.Mode):
		return errors.New("passthru mode would take the whole interface")
	case main.Type == "host-device" && p.host == nil:
		return errors.New("its device is chosen by the pod")
	case p.withoutIPAM && (main.Type == "ptp" || main.Type == "dummy"):
		return fmt.Errorf("%s needs an address, and those of %s may be a pod's", main.Type, main.IPAM.Type)
	}
	return nil
}

func (p *plan) checkInterface(all []device.Object) error {
	if p.host != nil && p.host.State == host.InterfaceInPod {
		return fmt.Errorf("a pod has %s", p.host.Name)
	}
	if p.main.Type != "host-device" || p.host.Link == nil {
		return nil
	}
	attrs := p.host.Link.Attrs()
	// Not netlinksafe: an interrupted dump must be an error, as it may lack the address that shows the node's use.
	addresses, err := netlink.AddrList(p.host.Link, netlink.FAMILY_ALL)
	if err != nil {
		return err
	}
	links, err := netlink.LinkList()
	if err != nil {
		return err
	}
	if attrs.MasterIndex != 0 ||
		slices.ContainsFunc(addresses, func(a netlink.Addr) bool { return a.IP.IsGlobalUnicast() }) ||
		slices.ContainsFunc(links, func(l netlink.Link) bool {
			return l.Type() != "veth" && l.Attrs().ParentIndex == attrs.Index
		}) {
		return fmt.Errorf("the node uses %s", p.host.Name)
	}
	for _, other := range all {
		config, err := cniconf.ParseNAD(other)
		if err != nil || config.Main().Type == "host-device" {
			continue
		}
		if shared := host.InterfaceOf(config.Main()); shared != nil && shared.Link != nil &&
			shared.Link.Attrs().Index == attrs.Index {
			return fmt.Errorf("%s also carries network %s", p.host.Name, other.ID())
		}
	}
	return nil
}

// safeConfig is the config without anything that identifies a pod or changes what pods rely on.
func (p *plan) safeConfig(config cniconf.Config) (*libcni.NetworkConfigList, error) {
	var plugins []map[string]json.RawMessage
	for _, plugin := range config.Plugins {
		var keys map[string]json.RawMessage
		if err := json.Unmarshal(plugin.Text, &keys); err != nil {
			return nil, err
		}
		keys = without(keys, "mac", "args", "runtimeConfig", "forceAddress")
		if plugin.Pool != "" {
			keys = without(keys, "deviceID")
			keys["deviceID"], _ = json.Marshal(p.spare.PCIAddress) // A string always encodes.
		}
		switch {
		case p.withoutIPAM && plugin.Type == "sbr":
			continue // It routes by address, and fails without one.
		case p.withoutIPAM:
			keys = without(keys, "ipam")
			if plugin.Type == "ipvlan" {
				keys["ipam"] = json.RawMessage(placeholderIPAM)
			}
		case plugin.IPAM.Type == "dhcp":
			if err := dropDHCPIdentity(keys); err != nil {
				return nil, err
			}
		}
		plugins = append(plugins, keys)
	}
	text, err := json.Marshal(struct {
		Name       string                       `json:"name"`
		CNIVersion string                       `json:"cniVersion,omitempty"`
		Plugins    []map[string]json.RawMessage `json:"plugins"`
	}{config.Name, config.CNIVersion, plugins})
	if err != nil {
		return nil, err
	}
	return libcni.NetworkConfFromBytes(text)
}

// dropDHCPIdentity removes a fixed client ID or host name, under which we would get and release a pod's lease.
func dropDHCPIdentity(plugin map[string]json.RawMessage) error {
	for key, text := range plugin {
		if !strings.EqualFold(key, "ipam") {
			continue
		}
		var ipam map[string]json.RawMessage
		var options struct{ Provide []json.RawMessage }
		if err := errors.Join(json.Unmarshal(text, &ipam), json.Unmarshal(text, &options)); err != nil {
			return err
		}
		kept := slices.DeleteFunc(options.Provide, func(text json.RawMessage) bool {
			var provided struct{ Option string }
			return json.Unmarshal(text, &provided) != nil ||
				slices.Contains([]string{"dhcp-client-identifier", "61", "host-name", "12"}, provided.Option)
		})
		var provideErr, ipamErr error
		ipam = without(ipam, "provide")
		ipam["provide"], provideErr = json.Marshal(kept)
		plugin[key], ipamErr = json.Marshal(ipam)
		if err := errors.Join(provideErr, ipamErr); err != nil {
			return err
		}
	}
	return nil
}

func without(object map[string]json.RawMessage, keys ...string) map[string]json.RawMessage {
	rest := maps.Clone(object)
	maps.DeleteFunc(rest, func(key string, _ json.RawMessage) bool {
		return slices.ContainsFunc(keys, func(unwanted string) bool { return strings.EqualFold(key, unwanted) })
	})
	return rest
}
