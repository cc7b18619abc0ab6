package sriov

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// settings are those of a VF that only its PF can change.
type settings struct {
	MAC string `json:"mac"`
	tag
	rates
	SpoofCheck bool   `json:"spoofchk"`
	Trust      bool   `json:"trust"`
	LinkState  uint32 `json:"linkState"`
}

type tag struct {
	VLAN int `json:"vlan"`
	QoS  int `json:"qos"`
	// Outer is true for 802.1ad.
	Outer bool `json:"outer"`
}

// rates are in Mbit/s, and 0 for no limit.
type rates struct {
	MinRate int `json:"minRate"`
	MaxRate int `json:"maxRate"`
}

// port is a VF as its PF knows it.
type port struct {
	LinkIndex int `json:"linkIndex"`
	Index     int `json:"index"`
}

func (p port) read() (netlink.Link, settings, error) {
	pf, err := netlink.LinkByIndex(p.LinkIndex)
	if err != nil {
		return nil, settings{}, fmt.Errorf("find the PF: %w", err)
	}
	i := slices.IndexFunc(pf.Attrs().Vfs, func(vf netlink.VfInfo) bool { return vf.ID == p.Index })
	if i < 0 {
		return nil, settings{}, fmt.Errorf("the driver of %s does not list VF %d", pf.Attrs().Name, p.Index)
	}
	vf := pf.Attrs().Vfs[i]
	return pf, settings{
		MAC:   vf.Mac.String(),
		tag:   tag{vf.Vlan, vf.Qos, vf.Vlan != 0 && vf.VlanProto == unix.ETH_P_8021AD},
		rates: rates{int(vf.MinTxRate), int(vf.MaxTxRate)},
		// A driver that has no trust reports -1.
		SpoofCheck: vf.Spoofchk, Trust: vf.Trust == 1, LinkState: vf.LinkState,
	}, nil
}

// set changes only what differs, as few drivers have every setting. One that fails does not stop the rest.
func (p port) set(want settings) error {
	pf, have, err := p.read()
	if err != nil {
		return err
	}
	var errs []error
	change := func(differs bool, what string, do func() error) {
		if !differs {
			return
		}
		if err := retry(do, unix.EBUSY, unix.EAGAIN); err != nil {
			errs = append(errs, fmt.Errorf("%s refuses %s for VF %d: %w", pf.Attrs().Name, what, p.Index, err))
		}
	}
	change(have.Trust != want.Trust, "trust", func() error { return netlink.LinkSetVfTrust(pf, p.Index, want.Trust) })
	change(have.tag != want.tag, "vlan, vlanQoS or vlanProto", func() error {
		protocol := unix.ETH_P_8021Q
		if want.Outer {
			protocol = unix.ETH_P_8021AD
		}
		return netlink.LinkSetVfVlanQosProto(pf, p.Index, want.VLAN, want.QoS, protocol)
	})
	change(have.MAC != want.MAC, "the mac "+want.MAC, func() error {
		mac, err := net.ParseMAC(want.MAC)
		if err != nil {
			return err
		}
		return netlink.LinkSetVfHardwareAddr(pf, p.Index, mac)
	})
	change(have.rates != want.rates, "min_tx_rate or max_tx_rate", func() error {
		return netlink.LinkSetVfRate(pf, p.Index, want.MinRate, want.MaxRate)
	})
	change(have.SpoofCheck != want.SpoofCheck, "spoofchk", func() error {
		return netlink.LinkSetVfSpoofchk(pf, p.Index, want.SpoofCheck)
	})
	change(have.LinkState != want.LinkState, "link_state", func() error {
		return netlink.LinkSetVfState(pf, p.Index, want.LinkState)
	})
	return errors.Join(errs...)
}

// retry outlasts the reset with which many drivers answer a change to a VF.
func retry(do func() error, passing ...error) error {
	err := do()
	isCause := func(cause error) bool { return errors.Is(err, cause) }
	for tries := 0; tries < 30 && slices.ContainsFunc(passing, isCause); tries++ {
		time.Sleep(100 * time.Millisecond)
		err = do()
	}
	return err
}

// linkSettings are those of a kernel VF's own interface.
type linkSettings struct {
	MAC string `json:"mac"`
	MTU int    `json:"mtu"`
}

// linkOf goes by the device, as udev may rename an interface that has just come back.
func linkOf(vf function) (link netlink.Link, err error) {
	err = retry(func() error {
		if link, err = netlinksafe.LinkByName(vf.link()); err != nil {
			return fmt.Errorf("find the interface of %s: %w", vf.address, unix.ENODEV)
		}
		return nil
	}, unix.ENODEV)
	return link, err
}

func readLink(vf function) (linkSettings, error) {
	link, err := linkOf(vf)
	if err != nil {
		return linkSettings{}, err
	}
	return linkSettings{link.Attrs().HardwareAddr.String(), link.Attrs().MTU}, nil
}

func setLink(vf function, want linkSettings) error {
	link, err := linkOf(vf)
	if err != nil {
		return err
	}
	if link.Attrs().MTU != want.MTU {
		err := retry(func() error { return netlink.LinkSetMTU(link, want.MTU) }, unix.EBUSY, unix.EAGAIN)
		if err != nil {
			return fmt.Errorf("set the MTU of %s to %d: %w", vf.address, want.MTU, err)
		}
	}
	mac, err := net.ParseMAC(want.MAC)
	if err != nil {
		return err
	}
	err = retry(func() error { return takeMAC(vf, mac) }, unix.EBUSY, unix.EAGAIN, unix.EADDRNOTAVAIL, unix.EACCES)
	if err != nil {
		return fmt.Errorf("set the MAC of %s to %s: %w", vf.address, mac, err)
	}
	return nil
}

// takeMAC has the interface use a MAC that its PF has been given for it.
func takeMAC(vf function, mac net.HardwareAddr) error {
	link, err := linkOf(vf)
	if err != nil || slices.Equal(link.Attrs().HardwareAddr, mac) {
		return err
	}
	if err = netlink.LinkSetHardwareAddr(link, mac); errors.Is(err, unix.EADDRNOTAVAIL) {
		// igbvf learns of it only in a reset, which it makes when it goes down.
		return errors.Join(err, netlink.LinkSetUp(link), netlink.LinkSetDown(link))
	}
	return err
}
