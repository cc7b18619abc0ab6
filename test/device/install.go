package device

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	baked "github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// plainPod asks for no network.
const plainPod = "plain"

// add wants the pods that ran on the base to return, with the networks that they had asked for in vain.
func (s *Suite) add(t *testing.T) {
	s.ensureImage(t, s.Images.Base)
	if s.Succeeds(t, "test -e "+baked.DescriptionPath) {
		t.Fatalf("-base: %s has a layer", s.Images.Base)
	}
	s.CreatePod(t, plainPod)
	s.WaitForPods(t, plainPod)
	// Until the layer boots, only the user can name one of its networks.
	if s.Network != "" {
		s.CreatePod(t, Witness, RequestFor(s.Network))
		s.WaitForPods(t, Witness)
	}
	s.waitForGreenboot(t)

	s.Deployer.Switch(t, s.firstLayer())
	s.wantWorking(t, s.firstLayer())
	s.wantPrimaryTraffic(t)
	journal := s.Sh(t, "journalctl -b -t netlayer -o cat")
	testenv.WantText(t, journal, Namespace+"/"+Witness)
	for _, request := range s.pods[Witness].requests {
		testenv.WantText(t, journal, request.id())
	}
	s.DeletePods(t, plainPod)
}

func (s *Suite) wantPrimaryTraffic(t *testing.T) {
	t.Helper()
	s.WaitForPods(t, plainPod, Witness)
	s.Sh(t, s.Primary(t, plainPod).Ping(s.Primary(t, Witness).Addresses[0].Addr()))
}

// remove wants pods to go on with their primary network, and nothing of the layer to stay.
func (s *Suite) remove(t *testing.T) {
	s.ensureLayer(t)
	s.WaitForWitness(t)
	s.waitForGreenboot(t)
	removed := s.readLayer(t)
	var pools string
	if len(removed.Pools) > 0 {
		pools = s.Sh(t, "cat "+baked.PoolsPath)
	}

	s.ensureImage(t, s.Images.Base)
	s.CreatePod(t, plainPod)
	s.wantPrimaryTraffic(t)
	if links := s.Links(t, Witness); len(links) != 1 {
		t.Errorf("with the layer gone, %s has %v", Witness, slices.Sorted(maps.Keys(links)))
	}
	s.DeletePods(t, plainPod)

	// The rest of /var may hold the user's own files, and a device's is too large to search.
	if left := notTheOwners(s.Sh(t, `set +e; exec 2>/dev/null
		find /etc /run /usr/bin /usr/lib /usr/libexec /var/lib/cni -xdev -name '*netlayer*'
		grep -rIl -D skip netlayer /etc /var/lib/cni; true`)); left != "" {
		t.Errorf("left on the device:\n%s", left)
	}
	present := strings.Fields(s.Sh(t, "ls /sys/class/net"))
	for _, link := range removed.links() {
		if slices.Contains(present, link) {
			t.Errorf("the layer's link %s is left", link)
		}
	}
	for address := range s.VFs(t) {
		if strings.Contains(pools, `"`+address+`"`) {
			t.Errorf("the layer's VF %s is left", address)
		}
	}
	running := strings.Fields(s.Sh(t, "cat /proc/cmdline"))
	bases := s.Sh(t, "cat /usr/lib/bootc/kargs.d/*.toml 2>/dev/null || true")
	for _, argument := range removed.KernelArgs {
		if slices.Contains(running, argument) && !strings.Contains(bases, argument) {
			t.Errorf("the kernel argument %s is left; did the installer give it too?", argument)
		}
	}
}

// notTheOwners filters a list of paths, a line each. It drops the files that tell the device its site, and those
// in which Flight Control names netlayer.
func notTheOwners(paths string) (rest string) {
	own := []string{baked.SiteFilePath, path.Dir(baked.SiteFilePath), "/etc/greenboot/greenboot.conf"}
	for line := range strings.Lines(paths) {
		file := strings.TrimSuffix(line, "\n")
		if !slices.Contains(own, file) && path.Base(file) != baked.SiteCredential &&
			!strings.HasPrefix(file, "/etc/flightctl/") {
			rest += line
		}
	}
	return rest
}

// links are those that the layer makes at boot.
func (l layer) links() (names []string) {
	for _, uplink := range l.Uplinks {
		if uplink.Bond != nil {
			names = append(names, uplink.Name)
		}
		for _, vlan := range uplink.VLANs {
			names = append(names, baked.VLANLink(uplink.Name, vlan))
		}
		for _, bridge := range uplink.Bridges {
			names = append(names, bridge.Name)
		}
	}
	return names
}
