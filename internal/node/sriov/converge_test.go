package sriov

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
)

// These have a made-up sysfs, for the faults that test/sriov's card cannot have.

type machine struct {
	node
	t *testing.T
}

func newMachine(t *testing.T) machine {
	return machine{node{t.TempDir(), func(string) string { return "" }}, t}
}

func (m machine) link(target, path string) {
	testenv.Must(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testenv.Must(m.t, os.Symlink(target, path))
}

// card adds the PF of the uplink of that name, with one VF that is on the driver, if one is given.
func (m machine) card(name, driver string) (pf, vf function) {
	pf, vf = m.function(name+"-pf"), m.function(name+"-vf")
	m.link(pf.path(""), m.path("sys/class/net/"+name+"/device"))
	testenv.WriteFile(m.t, pf.path("sriov_totalvfs"), "4\n")
	testenv.WriteFile(m.t, pf.path("sriov_numvfs"), "1\n")
	m.link(vf.path(""), pf.path("virtfn0"))
	testenv.WriteFile(m.t, vf.path("driver_override"), "(null)\n")
	if driver != "" {
		m.link(driver, vf.path("driver"))
	}
	if driver == "iavf" {
		testenv.Must(m.t, os.MkdirAll(vf.path("net/eth7"), 0o755))
	}
	return pf, vf
}

func (m machine) group(number string, members ...function) {
	dir := m.path("sys/kernel/iommu_groups/" + number)
	for _, f := range members {
		m.link(dir, f.path("iommu_group"))
		m.link(f.path(""), dir+"/devices/"+f.address)
	}
}

// faults converges on the pools, and returns what status then says.
func (m machine) faults(pools ...device.Pool) string {
	m.t.Helper()
	links := map[string]string{}
	for _, pool := range pools {
		if host.Exists(m.path("sys/class/net/" + pool.Uplink)) {
			links[pool.Uplink] = pool.Uplink
		}
	}
	described := device.Host{Pools: pools}
	testenv.Must(m.t, m.converge(m.t.Context(), m.wanted(described, links), io.Discard))
	_, faults := Inspect(&host.Layer{Root: m.root, Description: &device.Description{Host: described}})
	return fmt.Sprint(faults)
}

func TestWhyAPoolHasNoVFs(t *testing.T) {
	kernel := device.Pool{Name: "du", Uplink: "radio", VFs: 1}
	vfio := device.Pool{Name: "du", Uplink: "radio", VFs: 1, VFIO: true, Resource: "example.com/du"}
	for want, c := range map[string]struct {
		pool  device.Pool
		build func(machine)
	}{
		"the uplink radio has no interface": {kernel, func(machine) {}},
		"radio has no SR-IOV": {kernel, func(m machine) {
			pf, _ := m.card("radio", "")
			testenv.Must(t, os.Remove(pf.path("sriov_totalvfs")))
		}},
		"radio-vf has no driver":    {kernel, func(m machine) { m.card("radio", "") }},
		"radio-vf has no interface": {kernel, func(m machine) { m.card("radio", "mlx5_core") }},
		"radio-vf has been bound to igb_uio": {kernel, func(m machine) {
			_, vf := m.card("radio", "igb_uio")
			testenv.WriteFile(t, vf.path("driver_override"), "igb_uio\n")
		}},
		"radio-vf has no IOMMU": {vfio, func(m machine) { m.card("radio", "") }},
		"radio-vf is not taken by vfio-pci": {vfio, func(m machine) {
			_, vf := m.card("radio", "")
			m.group("7", vf)
		}},
		"radio-vf shares its IOMMU group with radio-pf": {vfio, func(m machine) {
			pf, vf := m.card("radio", device.VFIODriver)
			m.link("igb", pf.path("driver"))
			m.group("7", pf, vf)
		}},
	} {
		m := newMachine(t)
		c.build(m)
		testenv.WantText(t, m.faults(c.pool), "error", "pool-incomplete", want)
		_, err := m.pool("du", "")
		testenv.WantError(t, err, want)
	}
}

func TestAPFThatRefusesIsNotResetForEver(t *testing.T) {
	m := newMachine(t)
	pf, _ := m.card("radio", "")
	testenv.Must(t, os.Remove(pf.path("sriov_numvfs")))
	testenv.Must(t, os.Mkdir(pf.path("sriov_numvfs"), 0o755))
	attempts := func(vfs int) (count int) {
		for range maxTries + 2 {
			testenv.Must(t, os.RemoveAll(pf.path("sriov_drivers_autoprobe")))
			testenv.WantText(t, m.faults(device.Pool{Name: "du", Uplink: "radio", VFs: vfs}),
				fmt.Sprintf("make %d VFs on radio: is a directory", vfs))
			// An attempt leaves the drivers free to take VFs again.
			if readText(pf.path("sriov_drivers_autoprobe")) == "1" {
				count++
			}
		}
		return count
	}
	if first, second := attempts(2), attempts(3); first != maxTries || second != maxTries {
		t.Errorf("there were %d attempts, and %d with another count; want %d each", first, second, maxTries)
	}
}

func TestAPFThatMakesNoVFsAndNoError(t *testing.T) {
	m := newMachine(t)
	pf, _ := m.card("radio", "")
	testenv.Must(t, os.Remove(pf.path("sriov_numvfs")))
	m.link(os.DevNull, pf.path("sriov_numvfs"))
	testenv.WantText(t, m.faults(device.Pool{Name: "du", Uplink: "radio", VFs: 2}), "error", "the driver made 0")
}

func TestDriversThatAKilledRunHeldBackAreLetGo(t *testing.T) {
	m := newMachine(t)
	pf, _ := m.card("radio", "")
	testenv.WriteFile(t, pf.path("sriov_drivers_autoprobe"), "0")
	m.faults(device.Pool{Name: "du", Uplink: "radio", VFs: 1})
	testenv.WantText(t, readText(pf.path("sriov_drivers_autoprobe")), "1")
}

func TestTwoPortsOfOneFunctionHaveOnePool(t *testing.T) {
	m := newMachine(t)
	pf, _ := m.card("a", "iavf")
	m.link(pf.path(""), m.path("sys/class/net/b/device"))
	faults := m.faults(device.Pool{Name: "a", Uplink: "a", VFs: 1}, device.Pool{Name: "b", Uplink: "b", VFs: 1})
	testenv.WantText(t, faults, "pool b: 0 of 1 VFs are ready: b is one PCI function with")
}

func TestADELFindsItsVFBesideOneThatIsStuck(t *testing.T) {
	m := newMachine(t)
	selftest := holder{ContainerID: "selftest", IfName: "net1"}
	testenv.Must(t, m.claims().Put(claim{PCIAddress: "a", holder: selftest, Ended: true}))
	testenv.Must(t, m.claims().Put(claim{PCIAddress: "b", holder: selftest}))
	if c, _ := m.claimOf("selftest", "net1"); c.PCIAddress != "b" {
		t.Errorf("it finds %q", c.PCIAddress)
	}
}

func TestPoolsWithOneResourceServeEachOthersNetworks(t *testing.T) {
	m := newMachine(t)
	var pools []device.Pool
	for name, resource := range map[string]string{"a": "one", "b": "one", "c": "other", "unplugged": "one"} {
		if pools = append(pools, device.Pool{Name: name, Uplink: name, VFs: 1, Resource: resource}); len(name) == 1 {
			m.card(name, "iavf")
		}
	}
	m.faults(pools...)
	for _, c := range [][3]string{
		{"a", "a-vf", "a"}, {"a", "b-vf", "b"}, {"unplugged", "b-vf", "b"}, {"a", "c-vf", "a"},
	} {
		if got := testenv.Value(m.pool(c[0], c[1])).Name; got != c[2] {
			t.Errorf("a network of %s with the VF %s draws on %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestVFIOPoolsAreMadeFirst(t *testing.T) {
	states := newMachine(t).wanted(device.Host{Pools: []device.Pool{{Name: "a"}, {Name: "b", VFIO: true}}}, nil)
	if states[0].Name != "b" {
		t.Errorf("the order is %v", states)
	}
}

func TestAPoolThatMovesWaitsForItsEarlierPods(t *testing.T) {
	m := newMachine(t)
	pf, vf := m.card("old", "iavf")
	m.card("new", "iavf")
	m.faults(device.Pool{Name: "du", Uplink: "old", VFs: 1})
	// The pod has only just been given it, so it is still on the node.
	testenv.Must(t, m.claims().Put(claim{PCIAddress: vf.address, holder: holder{Netns: m.root}}))
	moved := device.Pool{Name: "du", Uplink: "new", VFs: 1}
	for range 2 {
		testenv.WantText(t, m.faults(moved), "warning", "the earlier VFs of old stay while any is in use")
		if got := testenv.Value(m.pool("du", "")).Link; got != "new" || pf.count() != 1 {
			t.Fatalf("new pods get a VF of %s, and the earlier PF has %d", got, pf.count())
		}
	}
	testenv.Must(t, m.claims().Delete(vf.address))
	if faults := m.faults(moved); faults != "[]" || pf.count() != 0 {
		t.Errorf("the earlier PF has %d VFs, and status says %s", pf.count(), faults)
	}
}

func TestOnlyAPoolWithAResourceNeedsAReboot(t *testing.T) {
	for resource, want := range map[string]int{"": 0, "example.com/du": 1} {
		m := newMachine(t)
		m.card("radio", "iavf")
		pool := device.Pool{Name: "du", Uplink: "radio", VFs: 1, Resource: resource}
		m.faults(pool)
		same := RebootNeeded(m.root, device.Host{Pools: []device.Pool{pool}})
		pool.VFs++
		if needed := RebootNeeded(m.root, device.Host{Pools: []device.Pool{pool}}); len(needed) != want || same != nil {
			t.Errorf("with the resource %q, a change needs %q, and none %q", resource, needed, same)
		}
	}
}
