package sriov

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/cni"
)

// config has sriov-cni's keys, and ours. A key that is left out leaves the VF's setting as it is.
type config struct {
	CNIVersion string
	Pool       string
	// DeviceID is the VF that the kubelet has given the pod, which Multus adds.
	DeviceID string
	IPAM     struct{ Type string }

	MAC       string
	MTU       int
	VLAN      *int
	VLANQoS   int
	VLANProto string
	MinTxRate *int `json:"min_tx_rate"`
	MaxTxRate *int `json:"max_tx_rate"`
	SpoofChk  string
	Trust     string
	LinkState string `json:"link_state"`

	RuntimeConfig struct{ MAC string }
}

var (
	switches   = map[string]bool{"on": true, "off": false}
	protocols  = map[string]bool{"802.1q": false, "802.1ad": true}
	linkStates = map[string]uint32{
		"auto": netlink.VF_LINK_STATE_AUTO, "enable": netlink.VF_LINK_STATE_ENABLE,
		"disable": netlink.VF_LINK_STATE_DISABLE,
	}
)

// readConfig prefers the pod's MAC to the network's.
func readConfig(call *skel.CmdArgs) (c config, err error) {
	if err := json.Unmarshal(call.StdinData, &c); err != nil {
		return c, fmt.Errorf("read the config: %w", err)
	}
	c.DeviceID = device.PCIAddressOf(c.DeviceID)
	for _, pair := range cni.ParseArgs(call.Args) {
		if pair[0] == "MAC" {
			c.MAC = cmp.Or(pair[1], c.MAC)
		}
	}
	if c.MAC = cmp.Or(c.RuntimeConfig.MAC, c.MAC); c.MAC != "" {
		mac, err := net.ParseMAC(c.MAC)
		if err != nil || len(mac) != 6 {
			return c, fmt.Errorf("mac cannot be %q; write six pairs of hex digits with colons", c.MAC)
		}
		c.MAC = mac.String()
	}
	_, err = c.over(settings{})
	return c, err
}

// over judges the values too, since a NAD may have come to the cluster unchecked.
func (c config) over(s settings) (settings, error) {
	if c.VLAN != nil {
		s.tag = tag{VLAN: *c.VLAN, QoS: c.VLANQoS}
	}
	s.MAC = cmp.Or(c.MAC, s.MAC)
	if c.MinTxRate != nil {
		s.MinRate = *c.MinTxRate
	}
	if c.MaxTxRate != nil {
		s.MaxRate = *c.MaxTxRate
	}
	err := cmp.Or(
		pick(&s.Outer, "vlanProto", strings.ToLower(c.VLANProto), protocols, "802.1q or 802.1ad"),
		pick(&s.SpoofCheck, "spoofchk", c.SpoofChk, switches, "on or off"),
		pick(&s.Trust, "trust", c.Trust, switches, "on or off"),
		pick(&s.LinkState, "link_state", c.LinkState, linkStates, "auto, enable or disable"))
	switch {
	case err != nil:
		return s, err
	case s.VLAN < 0 || s.VLAN > site.MaxVLAN || s.QoS < 0 || s.QoS > 7 || s.MinRate < 0 || s.MaxRate < 0:
		return s, errors.New("a number is out of range; vlan takes 0 to 4094, vlanQoS 0 to 7, and a rate 0 or more")
	case s.VLAN == 0 && (c.VLANQoS != 0 || s.Outer):
		return s, errors.New("vlanQoS and the vlanProto 802.1ad need a vlan")
	}
	return s, nil
}

// forVF gives a spoof check a MAC to go by. mlx5 does not learn the VF's own, and would drop all that it sends.
func (c config) forVF(held claim) (settings, error) {
	s, err := c.over(held.Original)
	if s.SpoofCheck && !held.Original.SpoofCheck && s.MAC == noMAC && held.OriginalLink != nil {
		s.MAC = held.OriginalLink.MAC
	}
	return s, err
}

func pick[T bool | uint32](setting *T, key, word string, choices map[string]T, cure string) error {
	value, known := choices[word]
	if known {
		*setting = value
	} else if word != "" {
		return fmt.Errorf("%s cannot be %q; write %s", key, word, cure)
	}
	return nil
}

// forHostDevice is the same network on one VF. It keeps only what the IPAM plugin may read, so that no key of
// host-device's can name another interface.
func forHostDevice(text []byte, address string) ([]byte, error) {
	var written map[string]json.RawMessage
	if err := json.Unmarshal(text, &written); err != nil {
		return nil, err
	}
	kept := map[string]json.RawMessage{}
	for key, value := range written {
		switch strings.ToLower(key) {
		// The DHCP wrapper tells networks apart by their VLAN.
		case "cniversion", "name", "ipam", "dns", "args", "vlan":
			kept[key] = value
		case "runtimeconfig":
			var runtime map[string]json.RawMessage
			if err := json.Unmarshal(value, &runtime); err != nil {
				return nil, err
			}
			maps.DeleteFunc(runtime, func(key string, _ json.RawMessage) bool {
				return strings.EqualFold(key, "deviceID")
			})
			kept[key], _ = json.Marshal(runtime) // It was just read.
		}
	}
	kept["type"], _ = json.Marshal(cniconf.HostDevice) // A string always encodes.
	kept["pciBusID"], _ = json.Marshal(address)
	return json.Marshal(kept)
}
