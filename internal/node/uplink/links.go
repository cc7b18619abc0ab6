package uplink

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
)

// Each step here does nothing where its result is in place, since a timer repeats them all.

// connect gives the interface its name, its VLANs and its bridges.
func connect(ctx context.Context, u device.Uplink, nic *link, held bool) error {
	raw, err := netlink.LinkByIndex(nic.index)
	if err != nil {
		return err
	}
	// The name comes first: without it, the next run would record our changes as the interface's original state.
	if !slices.Contains(nic.identities.Names, u.Name) {
		if err := netlink.LinkAddAltName(raw, u.Name); err != nil {
			return fmt.Errorf("add the name to %s: %w", nic.name, err)
		}
	}
	// A link that is down has come back from a pod, and NetworkManager sees it as new.
	if u.IfInUse != device.Share && nic.known && (nic.managed || !held || !nic.up) {
		if err := setManaged(ctx, nic.name, "no"); err != nil {
			return err
		}
	}
	if u.IfInUse != device.Share {
		if err := dropAddresses(raw); err != nil {
			return fmt.Errorf("remove the addresses of %s: %w", nic.name, err)
		}
	}
	if err := bringUp(raw, u.MTU); err != nil {
		return err
	}
	// One VLAN's fault must not cost the others their uplink.
	var errs []error
	for _, vlan := range u.VLANs {
		errs = append(errs, addVLAN(u, raw, vlan))
	}
	for _, bridge := range u.Bridges {
		if err := join(bridge, device.VLANLink(u.Name, bridge.VLAN)); err != nil {
			errs = append(errs, fmt.Errorf("join %s: %w", bridge.Name, err))
		}
	}
	return errors.Join(errs...)
}

// disconnect gives an interface back to the node in its original state, but leaves it up,
// as it may already be the way to the node.
func disconnect(ctx context.Context, p planner, u device.Uplink, nic *link) error {
	raw, err := netlink.LinkByIndex(nic.index)
	if err != nil {
		return err
	}
	var errs []error
	for _, l := range p.links {
		switch {
		case !p.isOurs(l.name):
		case l.index == nic.master:
			errs = append(errs, netlink.LinkSetNoMaster(raw))
		case l.lower == nic.index:
			errs = append(errs, netlink.LinkDel(&netlink.Vlan{LinkAttrs: netlink.LinkAttrs{Index: l.index}}))
		}
	}
	before := p.records[u.Name]
	if u.MTU == nic.mtu {
		errs = append(errs, netlink.LinkSetMTU(raw, before.MTU))
	}
	// Where it was off, it either still is, or its new owner has switched it on.
	if u.IfInUse != device.Share && !before.IPv6Off {
		errs = append(errs, setIPv6(nic.name, "disable_ipv6", "0"))
	}
	// On a port of the node's own bond or bridge, they would draw its traffic away.
	if master := p.find(func(l *link) bool { return l.index == nic.master }); master == nil || p.isOurs(master.name) {
		errs = append(errs, before.restoreAddressing(raw))
	}
	if before.Managed && !nic.managed && u.IfInUse != device.Share {
		errs = append(errs, setManaged(ctx, nic.name, "yes"))
	}
	// The name goes last, so that the next run repeats a release that failed.
	if err := errors.Join(errs...); err != nil || nic.name == u.Name || before.Named {
		return err
	}
	return netlink.LinkDelAltName(raw, u.Name)
}

// dropAddresses also keeps a router on the site's network from giving the node new ones.
func dropAddresses(raw netlink.Link) error {
	if err := setIPv6(raw.Attrs().Name, "disable_ipv6", "1"); err != nil {
		return err
	}
	addresses, err := netlinksafe.AddrList(raw, netlink.FAMILY_V4)
	if err != nil {
		return err
	}
	for _, address := range addresses {
		// A secondary address goes with its primary.
		if err := netlink.AddrDel(raw, &address); err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) {
			return err
		}
	}
	return nil
}

func ipv6Setting(name, key string) string { return "/proc/sys/net/ipv6/conf/" + name + "/" + key }

func setIPv6(name, key, value string) error {
	err := os.WriteFile(ipv6Setting(name, key), []byte(value), 0o644)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the kernel runs without IPv6
	}
	return err
}

func bringUp(raw netlink.Link, mtu int) error {
	attrs := raw.Attrs()
	if mtu != 0 && mtu != attrs.MTU {
		if err := netlink.LinkSetMTU(raw, mtu); err != nil {
			return fmt.Errorf("set the MTU of %s to %d: %w", attrs.Name, mtu, err)
		}
	}
	if err := netlink.LinkSetUp(raw); err != nil {
		return fmt.Errorf("bring %s up: %w", attrs.Name, err)
	}
	return nil
}

func addVLAN(u device.Uplink, parent netlink.Link, id int) error {
	name := device.VLANLink(u.Name, id)
	raw, err := netlinksafe.LinkByName(name)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.ParentIndex = name, parent.Attrs().Index
		raw = &netlink.Vlan{LinkAttrs: attrs, VlanId: id}
		if err = netlink.LinkAdd(raw); errors.Is(err, unix.EEXIST) {
			if slices.Contains(u.MovedToPods, name) {
				return nil // a pod has it
			}
			err = fmt.Errorf("%s has another link for that VLAN", parent.Attrs().Name)
		}
	}
	if err != nil {
		return fmt.Errorf("add %s: %w", name, err)
	}
	if vlan, ok := raw.(*netlink.Vlan); !ok || vlan.VlanId != id || vlan.ParentIndex != parent.Attrs().Index {
		return fmt.Errorf("another interface has the name %s", name)
	}
	mtu := 0
	if i := slices.IndexFunc(u.Bridges, func(b device.Bridge) bool { return b.VLAN == id }); i >= 0 {
		mtu = u.Bridges[i].MTU
	}
	return errors.Join(setIPv6(name, "disable_ipv6", "1"), bringUp(raw, mtu))
}

// addBridge comes before the plugin's own attempt, and whether or not there is
// an uplink yet, so that one that comes late serves the pods that started without it.
func addBridge(b device.Bridge) error {
	raw, err := netlinksafe.LinkByName(b.Name)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		attrs := netlink.NewLinkAttrs()
		attrs.Name = b.Name
		raw = &netlink.Bridge{LinkAttrs: attrs}
		if err = netlink.LinkAdd(raw); err == nil {
			err = setIPv6(b.Name, "accept_ra", "0")
		}
	}
	if err != nil {
		return err
	}
	bridge, ok := raw.(*netlink.Bridge)
	if !ok {
		return fmt.Errorf("a %s has that name", raw.Type())
	}
	// The plugin switches filtering on only in a bridge that it creates.
	if len(b.Trunk) > 0 && (bridge.VlanFiltering == nil || !*bridge.VlanFiltering) {
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.Index = b.Name, bridge.Index
		if err := netlink.BridgeSetVlanFiltering(&netlink.Bridge{LinkAttrs: attrs}, true); err != nil {
			return fmt.Errorf("switch VLAN filtering on: %w", err)
		}
	}
	return bringUp(raw, b.MTU)
}

func join(b device.Bridge, portName string) error {
	bridge, bridgeErr := netlinksafe.LinkByName(b.Name)
	port, portErr := netlinksafe.LinkByName(portName)
	if err := errors.Join(bridgeErr, portErr); err != nil {
		return err
	}
	if port.Attrs().MasterIndex != bridge.Attrs().Index {
		if err := refuseLoop(bridge); err != nil {
			return err
		}
		if err := netlink.LinkSetMaster(port, bridge); err != nil {
			return err
		}
	}
	for _, vlans := range b.Trunk {
		// VLAN 1 stays the port's untagged one.
		for id := max(vlans.First, 2); id <= vlans.Last; id++ {
			if err := netlink.BridgeVlanAdd(port, uint16(id), false, false, false, true); err != nil {
				return fmt.Errorf("carry VLAN %d: %w", id, err)
			}
		}
	}
	return nil
}

// refuseLoop keeps us from joining two of the site's networks, or one to itself.
func refuseLoop(bridge netlink.Link) error {
	if bridge.Type() != "bridge" {
		return errors.New("it is not a bridge")
	}
	all, err := netlinksafe.LinkList()
	if err != nil {
		return err
	}
	for _, l := range all {
		if l.Attrs().MasterIndex == bridge.Attrs().Index && l.Type() != "veth" && l.Type() != "tuntap" {
			return fmt.Errorf("it already has the port %s, and a second could make a loop", l.Attrs().Name)
		}
	}
	return nil
}
