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

// noMAC, on the PF, leaves the choice to the VF.
const noMAC = "00:00:00:00:00:00"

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
	pf    function
	index int
}

func (p port) read() (pf netlink.Link, have settings, err error) {
	err = retry(func() error {
		if pf, err = linkOf(p.pf); err == nil {
			have, err = p.settingsIn(pf.Attrs().Vfs)
		}
		return err
	}, unix.EAGAIN)
	return pf, have, err
}

// settingsIn takes only a whole list. The kernel leaves out a VF that ice or i40e is resetting, and
// netlink numbers the rest by their places, so they would have their neighbours' settings.
func (p port) settingsIn(listed []netlink.VfInfo) (settings, error) {
	if count := p.pf.count(); len(listed) != count || p.index >= count {
		return settings{}, fmt.Errorf("the driver of %s lists %d of its %d VFs: %w",
			p.pf.address, len(listed), count, unix.EAGAIN)
	}
	vf := listed[p.index]
	return settings{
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
			errs = append(errs, fmt.Errorf("%s refuses %s for VF %d: %w", pf.Attrs().Name, what, p.index, err))
		}
	}
	change(have.Trust != want.Trust, "trust", func() error { return netlink.LinkSetVfTrust(pf, p.index, want.Trust) })
	change(have.tag != want.tag, "vlan, vlanQoS or vlanProto", func() error {
		protocol := unix.ETH_P_8021Q
		if want.Outer {
			protocol = unix.ETH_P_8021AD
		}
		return netlink.LinkSetVfVlanQosProto(pf, p.index, want.VLAN, want.QoS, protocol)
	})
	change(have.MAC != want.MAC, "the mac "+want.MAC, func() error {
		mac, err := net.ParseMAC(want.MAC)
		if err != nil {
			return err
		}
		return netlink.LinkSetVfHardwareAddr(pf, p.index, mac)
	})
	change(have.rates != want.rates, "min_tx_rate or max_tx_rate", func() error {
		return netlink.LinkSetVfRate(pf, p.index, want.MinRate, want.MaxRate)
	})
	change(have.SpoofCheck != want.SpoofCheck, "spoofchk", func() error {
		return netlink.LinkSetVfSpoofchk(pf, p.index, want.SpoofCheck)
	})
	change(have.LinkState != want.LinkState, "link_state", func() error {
		return netlink.LinkSetVfState(pf, p.index, want.LinkState)
	})
	return errors.Join(errs...)
}

// retry outlasts the reset with which many drivers answer a change to a VF. It goes by the clock, as
// one refusal can take iavf 2.5 seconds, and all other pods wait for the lock meanwhile.
func retry(do func() error, passing ...error) error {
	deadline := time.Now().Add(3 * time.Second)
	err := do()
	for isAny(err, passing...) && time.Now().Before(deadline) {
		time.Sleep(100 * time.Millisecond)
		err = do()
	}
	return err
}

func isAny(err error, causes ...error) bool {
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// linkSettings are those of a kernel VF's own interface.
type linkSettings struct {
	MAC string `json:"mac"`
	MTU int    `json:"mtu"`
}

// linkOf goes by the device, as udev may rename an interface that has just come back.
func linkOf(f function) (link netlink.Link, err error) {
	err = retry(func() error {
		if link, err = netlinksafe.LinkByName(f.link()); err != nil {
			return fmt.Errorf("find the interface of %s: %w", f.address, unix.ENODEV)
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
	mac, err := net.ParseMAC(want.MAC)
	if err != nil {
		return err
	}
	link, err := linkOf(vf)
	if err != nil {
		return err
	}
	// A plugin that was killed in a reset has left it up, as if it were the node's.
	if err := netlink.LinkSetDown(link); err != nil {
		return fmt.Errorf("switch %s off: %w", vf.address, err)
	}
	return withResets(func() error {
		have, err := readLink(vf)
		if err != nil {
			return err
		}
		if have.MTU != want.MTU {
			if err := netlink.LinkSetMTU(link, want.MTU); err != nil {
				return fmt.Errorf("set the MTU of %s to %d: %w", vf.address, want.MTU, err)
			}
		}
		if have.MAC != want.MAC {
			if err := netlink.LinkSetHardwareAddr(link, mac); err != nil {
				return fmt.Errorf("set the MAC of %s to %s: %w", vf.address, mac, err)
			}
		}
		return nil
	}, func() error { return errors.Join(netlink.LinkSetUp(link), netlink.LinkSetDown(link)) })
}

// withResets is for drivers that reset a VF only as it goes down. Until then igbvf knows no MAC that its PF has been
// given for it, and ixgbe, after a change of trust or link state, refuses the VF any MAC and MTU.
func withResets(change, reset func() error) error {
	for resets := 0; ; resets++ {
		err := retry(change, unix.EBUSY, unix.EAGAIN, unix.EACCES)
		if resets == 3 || !isAny(err, unix.EADDRNOTAVAIL, unix.EPERM, unix.EINVAL) {
			return err
		}
		if resetErr := reset(); resetErr != nil {
			return errors.Join(err, resetErr)
		}
	}
}
