package uplink

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
)

// A bond is a link of our own, as a bridge is. Its ports are uplinks, and each joins it once it has its interface.

// isOurBond is false for no link.
func (l *link) isOurBond() bool { return l != nil && l.made && l.bond != nil }

// ourBond is the bond that we made under that name, or nil.
func (n *node) ourBond(name string) *link {
	if l := n.named(name); l.isOurBond() {
		return l
	}
	return nil
}

// bondOf names the bond that is to have the uplink as a port, or is "".
func (p planner) bondOf(port string) string {
	for _, u := range p.host.Uplinks {
		if u.Bond != nil && slices.Contains(u.Bond.Ports, port) {
			return u.Name
		}
	}
	return ""
}

// bondsFirst puts each bond before its ports.
func bondsFirst(uplinks []device.Uplink) []device.Uplink {
	var bonds, others []device.Uplink
	for _, u := range uplinks {
		if u.Bond != nil {
			bonds = append(bonds, u)
		} else {
			others = append(others, u)
		}
	}
	return append(bonds, others...)
}

// reconcileBond makes the bond whether or not it has a port yet, so that pods can start.
func (p planner) reconcileBond(u device.Uplink) (outcome string, err error) {
	c, before := p.choose(u), p.records[u.Name]
	if c.inPod {
		return "in a pod", nil
	} else if c.problem != (problem{}) {
		return c.problem.message, nil
	}
	r := record{MAC: cmp.Or(before.MAC, p.bondMAC(u)), Logged: before.Logged}
	saveErr := p.save(u.Name, r)
	mac, _ := net.ParseMAC(r.MAC) // There is none before the first port.
	if c.held == nil {
		if err := addBond(u, mac); err != nil {
			return "not set up", errors.Join(saveErr, err)
		}
	} else if before.MAC != "" && !hasKernelsMAC(c.held) {
		mac = nil // It has ours, or one that the node or a pod's passthru macvlan has set.
	}
	return fmt.Sprintf("a bond of %s, in the mode %s", strings.Join(u.Bond.Ports, ", "), u.Bond.Mode),
		errors.Join(saveErr, p.connectBond(u, c.held, mac))
}

// bondMAC follows from the first port that is there, so it is the same in each boot and differs between clones of one
// disk. It is not the port's own, which would be on the network twice once that port has left the bond.
func (p planner) bondMAC(u device.Uplink) string {
	for _, name := range u.Bond.Ports {
		port, _ := p.wantedUplink(name)
		if nic := p.choose(port).nic; nic != nil && len(nic.identities.MACs) > 0 {
			sum := sha256.Sum256([]byte(u.Name + " " + nic.identities.MACs[0]))
			return localMAC(sum[:]).String()
		}
	}
	return ""
}

// hasKernelsMAC is true once the bond has lost its last port, as the kernel then picks a new one.
func hasKernelsMAC(bond *link) bool {
	const setByAProgram = "3"
	return valueIn("/sys/class/net/"+bond.name+"/addr_assign_type", "") != setByAProgram
}

// localMAC makes a unicast address that no maker has.
func localMAC(bytes []byte) net.HardwareAddr {
	return append(net.HardwareAddr{bytes[0]&^1 | 2}, bytes[1:6]...)
}

func addBond(u device.Uplink, mac net.HardwareAddr) error {
	// udev may replace an address that the kernel chose, even after we have.
	if mac == nil {
		mac = localMAC([]byte(rand.Text()))
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.Group, attrs.HardwareAddr = u.Name, ownGroup, mac
	bond := withOptions(attrs, u.Bond, true)
	// The module's options are every new bond's defaults, and the node may have set these for a bond of its own.
	bond.FailOverMac, bond.AllSlavesActive, bond.MinLinks = netlink.BOND_FAIL_OVER_MAC_NONE, 0, 0
	err := netlink.LinkAdd(bond)
	if errors.Is(err, unix.EOPNOTSUPP) {
		return errors.New("the kernel cannot load the module bonding")
	} else if err != nil {
		return fmt.Errorf("add the bond: %w", err)
	}
	return nil
}

// withOptions has the mode and the LACP rate only for a bond that is down, as the kernel refuses them otherwise.
func withOptions(attrs netlink.LinkAttrs, want *device.Bond, isDown bool) *netlink.Bond {
	bond := netlink.NewLinkBond(attrs)
	bond.Miimon = want.MIIMon
	if want.Mode == device.LACP {
		bond.XmitHashPolicy = netlink.StringToBondXmitHashPolicy(want.XmitHashPolicy)
	}
	if isDown {
		bond.Mode = netlink.StringToBondMode(want.Mode)
	}
	if isDown && want.Mode == device.LACP {
		bond.LacpRate = netlink.StringToBondLacpRate(want.LACPRate)
	}
	return bond
}

// connectBond takes nil for a bond that this run has made, and for a MAC that is to stay.
func (p planner) connectBond(u device.Uplink, seen *link, mac net.HardwareAddr) error {
	raw, err := netlinksafe.LinkByName(u.Name)
	if err != nil {
		return err
	}
	attrs := raw.Attrs()
	var errs []error
	if mac != nil && !slices.Equal(mac, attrs.HardwareAddr) {
		errs = append(errs, netlink.LinkSetHardwareAddr(raw, mac))
	}
	if seen == nil || p.bondUse(seen) == "" {
		mtu := cmp.Or(u.MTU, site.EthernetMTU)
		if err := setMTU(attrs.Index, attrs.Name, attrs.MTU, mtu); err != nil {
			errs = append(errs, err)
		} else {
			attrs.MTU = mtu
		}
	}
	// NetworkManager may switch IPv6 on for a link that it finds new, and a router's address would count as the node's.
	if seen == nil {
		errs = append(errs, setIPv6(u.Name, "accept_ra", "0"))
	}
	if seen == nil || p.directUse(seen) == "" {
		errs = append(errs, setIPv6(u.Name, "disable_ipv6", "1"))
	}
	return errors.Join(append(errs, bringUp(raw, 0), p.carry(u, raw))...)
}

// enslave makes a port's interface part of its bond, which gives it the bond's MAC and MTU.
func (p planner) enslave(u device.Uplink, nic *link, bondName string) error {
	bond, err := netlinksafe.LinkByName(bondName)
	if err != nil || bond.Type() != "bond" || bond.Attrs().Group != ownGroup {
		return fmt.Errorf("there is no bond %s of netlayer's to join", bondName)
	}
	if nic.master == bond.Attrs().Index {
		return bringUp(nic.handle(), 0)
	}
	if obstacle := p.obstacleToBonding(u, nic); obstacle != "" {
		return fmt.Errorf("%s cannot join the bond, as it %s", nic.name, obstacle)
	}
	// The kernel takes only a link that is down.
	if err = netlink.LinkSetDown(nic.handle()); err == nil {
		err = netlink.LinkSetMaster(nic.handle(), bond)
	}
	if err != nil {
		err = fmt.Errorf("%s cannot join the bond, whose MAC and MTU of %d it must take: %w",
			nic.name, bond.Attrs().MTU, err)
	}
	return errors.Join(err, bringUp(nic.handle(), 0))
}

func (p planner) obstacleToBonding(u device.Uplink, nic *link) string {
	master, upper := p.at(nic.master), p.find(func(l *link) bool { return l.lower == nic.index })
	switch {
	case u.IfInUse == device.Share:
		return "is shared with the node"
	// The first port would change the bond's own type.
	case !nic.wired:
		return "is not wired Ethernet"
	case master != nil:
		return "is still a port of " + master.name
	// A VLAN link on a port would take that VLAN's frames from the bond.
	case upper != nil:
		return "still carries " + upper.name
	case slices.Contains(p.pods().lowers, nic.index):
		return "still carries an earlier pod's interface"
	}
	return ""
}

// release takes a port out of its bond. The kernel restores its MAC and MTU, but switches it off, which ends any
// route that the node has given it since.
func release(port *link) error {
	addressing, err := readOriginal(device.Uplink{}, port)
	if err != nil {
		return err
	}
	if err := netlink.LinkSetNoMaster(port.handle()); err != nil {
		return err
	}
	return errors.Join(bringUp(port.handle(), 0), addressing.restoreAddressing(port.handle()))
}

// bondUse says how the node itself has come to use a bond of ours, or "".
func (p planner) bondUse(bond *link) string {
	for _, l := range p.links {
		if l.master == bond.index && !p.isHeld(l) {
			return fmt.Sprintf("%s has the node's port %s", bond.name, l.name)
		}
		if l == bond || l.made && l.lower == bond.index {
			if use := p.nodeUse(l); use != "" {
				return use
			}
		}
	}
	return ""
}
