package uplink

import (
	"cmp"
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

// connect gives the interface its name, and then its bond, or its VLANs and its bridges.
func (p planner) connect(ctx context.Context, u device.Uplink, nic *link, held bool) error {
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
	if bond := p.bondOf(u.Name); bond != "" {
		return p.enslave(u, nic, bond)
	}
	if bond := p.at(nic.master); bond.isOurBond() && len(u.VLANs)+len(u.Bridges) > 0 {
		return fmt.Errorf("%s is still a port of %s", nic.name, bond.name)
	}
	if err := bringUp(raw, u.MTU); err != nil {
		return err
	}
	raw.Attrs().MTU = cmp.Or(u.MTU, raw.Attrs().MTU)
	return p.carry(u, raw)
}

// carry gives the uplink's link its VLANs and its bridges.
func (p planner) carry(u device.Uplink, raw netlink.Link) error {
	// One VLAN's fault must not cost the others their uplink.
	var errs []error
	for _, vlan := range u.VLANs {
		errs = append(errs, p.addVLAN(u, raw, vlan))
	}
	for _, bridge := range u.Bridges {
		if err := p.join(bridge, device.VLANLink(u.Name, bridge.VLAN)); err != nil {
			errs = append(errs, fmt.Errorf("join %s: %w", bridge.Name, err))
		}
	}
	return errors.Join(errs...)
}

// adopt marks the VLAN links of a release that did not mark its own, as a soft reboot has kept them.
func (p planner) adopt(u device.Uplink, nic *link) (err error) {
	for _, vlan := range u.VLANs {
		if l := p.named(device.VLANLink(u.Name, vlan)); l != nil && l.lower == nic.index && l.vlan == vlan {
			err = errors.Join(err, netlink.LinkSetGroup(l.handle(), ownGroup))
		}
	}
	return err
}

// disconnect clears an interface that the node has come to need, whatever pods have on it, and gives it back.
func disconnect(ctx context.Context, p planner, u device.Uplink, nic *link) error {
	var errs []error
	for _, l := range p.links {
		switch {
		case !p.isOurs(l.name):
		case l.index == nic.master && l.isOurBond():
			errs = append(errs, release(nic))
		case l.index == nic.master:
			errs = append(errs, netlink.LinkSetNoMaster(nic.handle()))
		case l.lower == nic.index:
			errs = append(errs, l.delete(ctx))
		}
	}
	if taken := p.records[u.Name].Taken; taken != nil {
		u = taken.uplink(u.Name)
	}
	return giveBack(ctx, p, u, nic, errs...)
}

// giveBack restores an interface's original state, but leaves it up, as it may already be the way to the node.
// After an error, its own or one of errs, the interface stays ours.
func giveBack(ctx context.Context, p planner, u device.Uplink, nic *link, errs ...error) error {
	raw, err := netlink.LinkByIndex(nic.index)
	if err != nil {
		return err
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
	if err := setMTU(attrs.Index, attrs.Name, attrs.MTU, mtu); err != nil {
		return err
	}
	if err := netlink.LinkSetUp(raw); err != nil {
		return fmt.Errorf("bring %s up: %w", attrs.Name, err)
	}
	return nil
}

// setMTU takes 0 for any.
func setMTU(index int, name string, from, to int) error {
	if to == 0 || to == from {
		return nil
	}
	if err := netlink.LinkSetMTU(handle(index, name), to); err != nil {
		return fmt.Errorf("set the MTU of %s to %d: %w", name, to, err)
	}
	return nil
}

// moveName gives a VLAN link's name to the link of ours that has that VLAN on the parent, if there is one.
// One that has the name from another interface gives it up, and keeps its pods.
func (p planner) moveName(name string, parent, id int) error {
	fits := func(l *link) bool { return l.made && l.lower == parent && l.vlan == id }
	if old := p.named(name); old != nil && old.made && old.vlan == id && !fits(old) {
		if err := p.rename(old, fmt.Sprintf("old%d.%d", old.index%1e7, id)); err != nil {
			return err
		}
	}
	if own := p.find(fits); own != nil && own.name != name {
		return p.rename(own, name)
	}
	return nil
}

func (p planner) rename(l *link, name string) error {
	if use := p.nodeUse(l); use != "" {
		return errors.New(use)
	}
	err := netlink.LinkSetName(l.handle(), name)
	// Before Linux 6.2, only a link that is down can be renamed.
	if errors.Is(err, unix.EBUSY) {
		err = errors.Join(netlink.LinkSetDown(l.handle()), netlink.LinkSetName(l.handle(), name),
			netlink.LinkSetUp(l.handle()))
	}
	if err == nil {
		l.name, l.identities.Names[0] = name, name
	}
	return err
}

func (p planner) addVLAN(u device.Uplink, parent netlink.Link, id int) error {
	name := device.VLANLink(u.Name, id)
	if err := p.moveName(name, parent.Attrs().Index, id); err != nil {
		return fmt.Errorf("move %s to %s: %w", name, parent.Attrs().Name, err)
	}
	raw, err := netlinksafe.LinkByName(name)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.ParentIndex, attrs.Group = name, parent.Attrs().Index, ownGroup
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
	// The kernel lowers it with its parent's, but never raises it.
	if raw.Attrs().Group == ownGroup {
		mtu = cmp.Or(mtu, parent.Attrs().MTU)
	}
	return errors.Join(setIPv6(name, "disable_ipv6", "1"), bringUp(raw, mtu))
}

// addBridge comes before the plugin's own attempt, and whether or not there is
// an uplink yet, so that one that comes late serves the pods that started without it.
func addBridge(b device.Bridge) error {
	raw, err := netlinksafe.LinkByName(b.Name)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.Group = b.Name, ownGroup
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
		if err := setFiltering(b.Name, true); err != nil {
			return err
		}
	}
	return bringUp(raw, b.MTU)
}

func setFiltering(name string, on bool) error {
	attrs := netlink.NewLinkAttrs()
	// With an index too, Linux before 6.2 takes the name for a new one, and refuses that while the bridge is up.
	attrs.Name = name
	if err := netlink.BridgeSetVlanFiltering(&netlink.Bridge{LinkAttrs: attrs}, on); err != nil {
		return fmt.Errorf("switch the VLAN filtering of %s: %w", name, err)
	}
	return nil
}

func (p planner) join(b device.Bridge, portName string) error {
	bridge, bridgeErr := netlinksafe.LinkByName(b.Name)
	port, portErr := netlinksafe.LinkByName(portName)
	if err := errors.Join(bridgeErr, portErr); err != nil {
		return err
	}
	if port.Attrs().MasterIndex != bridge.Attrs().Index {
		if err := p.refuseLoop(bridge); err != nil {
			return err
		}
		if other := p.at(port.Attrs().MasterIndex); other != nil && p.nodeUse(other) != "" {
			return fmt.Errorf("%s is a port of %s, and %s", portName, other.name, p.nodeUse(other))
		}
		// An address on a bridge's port no longer works.
		if own := p.at(port.Attrs().Index); own != nil && own.made && p.directUse(own) != "" {
			return errors.New(p.directUse(own))
		}
		if err := netlink.LinkSetMaster(port, bridge); errors.Is(err, unix.EBUSY) {
			return fmt.Errorf("%s still has a macvlan or ipvlan, as of an earlier pod", portName)
		} else if err != nil {
			return err
		}
	}
	p.recordOf(b.Name).Port = port.Attrs().Index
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
func (p planner) refuseLoop(bridge netlink.Link) error {
	if bridge.Type() != "bridge" {
		return errors.New("it is not a bridge")
	}
	all, err := netlinksafe.LinkList()
	if err != nil {
		return err
	}
	for _, l := range all {
		// A node in a container has a veth for its uplink.
		known := p.at(l.Attrs().Index)
		if l.Attrs().MasterIndex == bridge.Attrs().Index &&
			(l.Type() != "veth" && l.Type() != "tuntap" || known != nil && p.isHeld(known)) {
			return fmt.Errorf("it already has the port %s, and a second could make a loop", l.Attrs().Name)
		}
	}
	return nil
}
