package boot

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/sriov"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

// image is a device's layer, by its uplinks and the keys of its bridge networks.
type image struct {
	uplinks []device.Uplink
	bridges []string
	pools   []device.Pool
}

func bridges(keys ...string) image { return image{bridges: keys} }

func uplinkTo(nic string, vlans ...int) image {
	u := device.Uplink{Name: "plant", Match: device.Interfaces{Names: []string{nic}}, VLANs: vlans}
	for _, vlan := range vlans {
		u.Bridges = append(u.Bridges, device.Bridge{Name: "br", VLAN: vlan})
	}
	return image{uplinks: []device.Uplink{u}}
}

func bondOf(mode string, ports ...string) image {
	return image{uplinks: []device.Uplink{{Name: "lan", Bond: &device.Bond{Mode: mode, Ports: ports}}}}
}

func poolOf(vfs int) image {
	return image{pools: []device.Pool{{Name: "du", Uplink: "radio", VFs: vfs}}}
}

// start begins an image over the /run of the one before.
func (i image) start(t *testing.T, m *devicedir.Machine) *host.Layer {
	t.Helper()
	layer := &host.Layer{Root: m.Root, Description: &device.Description{Host: device.Host{Uplinks: i.uplinks}}}
	layer.Pools = i.pools
	for _, keys := range i.bridges {
		layer.NADs = append(layer.NADs, devicedir.NAD("default/lan", `{"type":"bridge",`+keys+`}`))
	}
	testenv.Must(t, begin(layer, false, io.Discard))
	return layer
}

func left(layer *host.Layer) string {
	for _, f := range Faults(layer) {
		_, what, _ := strings.Cut(f.Message(), "image's ")
		return what
	}
	return ""
}

func TestWhatNeedsAFullReboot(t *testing.T) {
	const (
		br      = `"bridge":"br"`
		gateway = `,"isGateway":true`
		one     = `,"ipam":{"subnet":"10.1.0.0/24"}`
		two     = `,"ipam":{"subnet":"10.2.0.0/24"}`
		address = "gateway address on br"
		unused  = `"bridge":"unused"`
	)
	for name, c := range map[string]struct {
		images []image
		want   string
	}{
		"the same bridge":     {[]image{bridges(br + gateway + one), bridges(br + gateway + one)}, ""},
		"another subnet":      {[]image{bridges(br + one), bridges(br + two)}, ""},
		"a new gateway":       {[]image{bridges(br + one), bridges(br + gateway + one)}, ""},
		"a dropped bridge":    {[]image{bridges(br + one), {}}, ""},
		"a bridge never made": {[]image{bridges(unused + gateway + one), bridges(unused + gateway + two)}, ""},
		"another gateway":     {[]image{bridges(br + gateway + one), bridges(br + gateway + two)}, address},
		"a dropped gateway":   {[]image{bridges(br + gateway + one), {}}, address},
		"another MTU":         {[]image{bridges(br), bridges(br + `,"mtu":9000`)}, "bridge br"},
		"a first VLAN":        {[]image{bridges(br), bridges(br + `,"vlan":5`)}, "bridge br"},

		"the same uplink":     {[]image{uplinkTo("eno1", 42), uplinkTo("eno1", 42)}, ""},
		"a new uplink":        {[]image{{}, uplinkTo("eno1", 42)}, ""},
		"one more VLAN":       {[]image{uplinkTo("eno1", 42), uplinkTo("eno1", 42, 43)}, ""},
		"another VLAN":        {[]image{uplinkTo("eno1", 42), uplinkTo("eno1", 43)}, "uplink plant"},
		"another interface":   {[]image{uplinkTo("eno1"), uplinkTo("eno2")}, "uplink plant"},
		"a dropped uplink":    {[]image{uplinkTo("eno1"), {}}, "uplink plant"},
		"another soft reboot": {[]image{uplinkTo("eno1"), {}, {}}, "uplink plant"},

		"the same pool":  {[]image{poolOf(4), poolOf(4)}, ""},
		"more VFs":       {[]image{poolOf(4), poolOf(5)}, "pool du"},
		"a dropped pool": {[]image{poolOf(4), {}}, "pool du"},

		"one more port":  {[]image{bondOf(device.LACP, "a"), bondOf(device.LACP, "b", "a")}, ""},
		"one port fewer": {[]image{bondOf(device.LACP, "a", "b"), bondOf(device.LACP, "a")}, "uplink lan"},
		"another mode":   {[]image{bondOf(device.LACP, "a"), bondOf(device.ActiveBackup, "a")}, "uplink lan"},
	} {
		t.Run(name, func(t *testing.T) {
			m := devicedir.New(t, platform.Kubeadm, "", "")
			m.Write(t, "/sys/class/net/br", "")
			var layer *host.Layer
			for _, i := range c.images {
				layer = i.start(t, m)
			}
			if got := left(layer); got != c.want {
				t.Errorf("what is left is %q, want %q", got, c.want)
			}
			m.Remove(t, "/run")
			layer = c.images[len(c.images)-1].start(t, m)
			if _, soft := Time(layer); soft || left(layer) != "" {
				t.Errorf("a full reboot is taken for a soft one, and leaves %q", left(layer))
			}
		})
	}
}

func TestSoftRebootDropsThePodsState(t *testing.T) {
	m := devicedir.New(t, platform.Kubeadm, "", "")
	before, _ := Time(image{}.start(t, m))
	for _, name := range []string{"synced", "crio.env", "attachments/a.json", "dhcp/leases/a.json", "uplinks.json"} {
		m.Write(t, device.RunDir+"/"+name, "")
	}
	layer := image{}.start(t, m)
	var kept []string
	for _, entry := range testenv.Value(os.ReadDir(layer.Path(device.RunDir))) {
		kept = append(kept, entry.Name())
	}
	if got := strings.Join(kept, " "); got != "boot.json uplinks.json" {
		t.Errorf("%s has %s", device.RunDir, got)
	}
	if after, soft := Time(layer); !soft || !after.After(before) {
		t.Errorf("the boot's time went from %v to %v, and soft is %t", before, after, soft)
	}
}

func TestSoftRebootFromAReleaseThatLeftNoRecord(t *testing.T) {
	m := devicedir.New(t, platform.Kubeadm, "", "")
	m.Write(t, device.SyncedPath, "")
	if got := left(image{}.start(t, m)); got != "bridges and uplinks" {
		t.Errorf("what is left is %q", got)
	}
}

func TestSoftRebootFromAnImageWithoutTheLayer(t *testing.T) {
	layer := devicedir.New(t, platform.Kubeadm, "", "").Boot(t, device.Description{})
	testenv.Must(t, begin(layer, true, io.Discard))
	if _, soft := Time(layer); !soft || left(layer) != "" {
		t.Errorf("soft is %t, and what is left is %q", soft, left(layer))
	}
}

// Another release compares these with its own.
func TestSetupsKeepTheirText(t *testing.T) {
	i := uplinkTo("eno1", 42)
	i.bridges = []string{`"bridge":"br","mtu":9000,"promiscMode":true,"vlan":5,"isGateway":true,"ipam":{
		"subnet":"10.1.0.0/24","gateway":"10.1.0.9","ranges":[[{"subnet":"10.2.0.0/24","gateway":"10.2.0.9"}]],
		"addresses":[{"address":"10.3.0.2/24","gateway":"10.3.0.9"}]}`, `"isGateway":true`}
	want := []setup{
		{"uplink", "plant", `match {"names":["eno1"]}, mtu 0, `},
		{"uplink", "plant", "vlan 42"},
		{"uplink", "plant", "bridge br, vlan 42, mtu 0"},
		{"bridge", "br", "mtu 9000, promiscuous true, filtering true"},
		{
			"gateway address on", "br",
			"vlan 5, {10.1.0.0/24 10.1.0.9 [[{10.2.0.0/24 10.2.0.9}]] [{10.3.0.2/24 10.3.0.9}]}",
		},
		{"bridge", "cni0", "mtu 0, promiscuous false, filtering false"},
		{"gateway address on", "cni0", "vlan 0, {  [] []}"},
	}
	if got := setupsOf(i.start(t, devicedir.New(t, platform.Kubeadm, "", ""))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASoftRebootKeepsWhatRestoresAVF(t *testing.T) {
	m := devicedir.New(t, platform.MicroShift, "", "")
	poolOf(1).start(t, m)
	const mark = sriov.VFDir + "/0000:01:10.0"
	m.Write(t, mark, "")
	m.Write(t, mark+".json", `{"pciAddress":"0000:01:10.0","containerID":"a","netns":"/","original":{"vlan":7}}`)
	if len(sriov.AttachedTo(m.Root, "a")) != 1 {
		t.Fatal("the pod has no VF")
	}
	layer := poolOf(1).start(t, m)
	if vfs := sriov.AttachedTo(m.Root, "a"); len(vfs) > 0 || !layer.Has(mark) {
		t.Errorf("the pod still has %v, or the VF has lost its mark", vfs)
	}
	testenv.WantText(t, testenv.ReadFile(t, layer.Path(mark+".json")), `"vlan":7`)
}
