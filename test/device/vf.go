package device

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/netlayer/netlayer/internal/testenv"
)

// VF is an SR-IOV virtual function as its physical function has it, under the keys of a network's config.
type VF struct {
	MAC       string `json:"mac"`
	VLAN      int    `json:"vlan"`
	QoS       int    `json:"vlanQoS"`
	MinRate   int    `json:"min_tx_rate"`
	MaxRate   int    `json:"max_tx_rate"`
	SpoofChk  string `json:"spoofchk"`
	Trust     string `json:"trust"`
	LinkState string `json:"link_state"`
}

// VFs returns all that the device has, by PCI address.
func (s *Shell) VFs(t *testing.T) map[string]VF {
	t.Helper()
	vfs, err := parseVFs(s.Sh(t, `ip -j link; cd /sys/class/net
		for vf in */device/virtfn*; do if test -e "$vf"; then echo "$vf $(readlink "$vf")"; fi; done`))
	testenv.Must(t, err)
	return vfs
}

func parseVFs(listing string) (map[string]VF, error) {
	var links []struct {
		IfName string
		VFs    []struct {
			VF      int
			Address string
			VLANs   []struct{ VLAN, QoS int } `json:"vlan_list"`
			Rate    struct {
				Min int `json:"min_tx"`
				Max int `json:"max_tx"`
			}
			SpoofChk, Trust bool
			LinkState       string `json:"link_state"`
		} `json:"vfinfo_list"`
	}
	if err := json.NewDecoder(strings.NewReader(listing)).Decode(&links); err != nil {
		return nil, err
	}
	vfs, words := map[string]VF{}, map[bool]string{false: "off", true: "on"}
	for _, link := range links {
		for _, listed := range link.VFs {
			_, rest, found := strings.Cut(listing, fmt.Sprintf("\n%s/device/virtfn%d ../", link.IfName, listed.VF))
			if !found {
				return nil, fmt.Errorf("VF %d of %s has no PCI address", listed.VF, link.IfName)
			}
			vf := VF{
				MAC: listed.Address, MinRate: listed.Rate.Min, MaxRate: listed.Rate.Max,
				SpoofChk: words[listed.SpoofChk], Trust: words[listed.Trust], LinkState: listed.LinkState,
			}
			if len(listed.VLANs) > 0 {
				vf.VLAN, vf.QoS = listed.VLANs[0].VLAN, listed.VLANs[0].QoS
			}
			address, _, _ := strings.Cut(rest, "\n")
			vfs[address] = vf
		}
	}
	return vfs, nil
}

// PCIAddress is that of a pod's VF on a network, as its network-status tells it.
func (p *Pods) PCIAddress(t *testing.T, name, network string) string {
	t.Helper()
	address := p.reported(t, name, network).DeviceInfo.PCI.Address
	if address == "" {
		t.Fatalf("the network-status of %s has no PCI address for %s", name, network)
	}
	return address
}

// wantVF checks that the VF which a pod is told of has the config's settings. It must be the device, if one is given.
func (p *Pods) wantVF(t *testing.T, name string, n network, device string) (address string) {
	t.Helper()
	address = p.PCIAddress(t, name, n.id)
	have, exists := p.VFs(t)[address]
	if !exists || cmp.Or(device, address) != address {
		t.Fatalf("%s is told of %s, which is no VF or not its device %q", name, address, device)
	}
	want := have
	testenv.Must(t, json.Unmarshal(n.main.Text, &want))
	if mac, err := net.ParseMAC(cmp.Or(p.pods[name].request(n.id).MAC, want.MAC)); err == nil {
		want.MAC = mac.String()
	}
	if have != want {
		t.Errorf("the VF %s has %+v, not %+v", address, have, want)
	}
	t.Logf("%s has the VF %s, with %+v", name, address, have)
	return address
}

// wantVFIO checks what a DPDK program needs to find its device.
func (p *Pods) wantVFIO(t *testing.T, name string, n network) {
	t.Helper()
	address, process := p.wantVF(t, name, n, ""), "/proc/"+p.pods[name].pid
	variable := "PCIDEVICE_" + strings.ToUpper(regexp.MustCompile(`[./]`).ReplaceAllString(n.pool.Resource, "_")) + "="
	var given []string
	for entry := range strings.SplitSeq(p.Sh(t, "cat "+process+"/environ"), "\x00") {
		if list, found := strings.CutPrefix(entry, variable); found {
			given = strings.Split(list, ",")
		}
	}
	if !slices.Contains(given, address) {
		t.Errorf("%s has %s%s, without %s", name, variable, strings.Join(given, ","), address)
	}
	p.Sh(t, `group=$(readlink /sys/bus/pci/devices/`+shellescape.Quote(address)+`/iommu_group)
		for node in vfio "${group##*/}"; do
			test "$(stat -c %t:%T "`+process+`/root/dev/vfio/$node")" = "$(stat -c %t:%T "/dev/vfio/$node")"
			test -c "/dev/vfio/$node"
		done`)
}
