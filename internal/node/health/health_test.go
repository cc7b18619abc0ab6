package health

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

// The timeouts are those that get_wait_timeout in MicroShift's greenboot functions gives.
func TestGreenbootTimeout(t *testing.T) {
	for _, test := range []struct {
		config, grubenv string
		seconds         time.Duration
	}{
		{"", "", 600},
		{"", "# GRUB Environment Block\nboot_counter=2\n###", 600},
		{"", "boot_counter=1\n", 1200},
		{"", "boot_counter=0\n", 1800},
		{"", "boot_counter=-1\n", 2400},
		{"", "boot_counter=5\n", 600},
		{"MICROSHIFT_WAIT_TIMEOUT_SEC=100\nexport MICROSHIFT_WAIT_TIMEOUT_SEC='300' # slow\n", "", 300},
		{"#MICROSHIFT_WAIT_TIMEOUT_SEC=300\n", "", 600},
		{"MICROSHIFT_WAIT_TIMEOUT_SEC=5", "", 60},
		{"MICROSHIFT_WAIT_TIMEOUT_SEC=soon", "", 600},
		{"MICROSHIFT_WAIT_TIMEOUT_SEC=10000", "", 600},
		{"GREENBOOT_MAX_BOOT_ATTEMPTS=5", "boot_counter=1", 2400},
		{"GREENBOOT_MAX_BOOT_ATTEMPTS=10", "boot_counter=1", 1200},
	} {
		m := devicedir.New(t, platform.MicroShift, "", "")
		m.Write(t, "/etc/greenboot/greenboot.conf", test.config)
		m.Write(t, "/boot/grub2/grubenv", test.grubenv)
		if got := greenbootTimeout(m.Boot(t, device.Description{})); got != test.seconds*time.Second {
			t.Errorf("%q and %q: got %v, want %d s", test.config, test.grubenv, got, test.seconds)
		}
	}
}

func TestHistory(t *testing.T) {
	past := history(nil).with(deployment{ID: "a", Passed: []string{"plc"}, Plugged: []string{"eth0", "eth1"}})
	// A later boot of the same deployment, with a cable out, takes nothing away.
	past = past.with(deployment{ID: "a", Plugged: []string{"eth0"}})
	for _, test := range []struct {
		id, network string
		unplugged   []string
		want        string
	}{
		{"b", "plc", nil, ""},
		{"b", "plc", []string{"never-plugged"}, ""},
		{"b", "plc", []string{"eth1"}, "eth1 has lost its carrier"},
		{"b", "new", nil, "did not pass"},
		{"a", "plc", nil, "healthy before"},
	} {
		if got := past.noRollbackReason(test.id, test.network, test.unplugged); !strings.Contains(got, test.want) ||
			(got == "") != (test.want == "") {
			t.Errorf("%+v: got %q", test, got)
		}
	}

	// b passes here and another check rolls it back. a must not then be judged by b.
	past = past.with(deployment{ID: "b", Passed: []string{"plc"}})
	if past.noRollbackReason("a", "plc", nil) == "" {
		t.Error("the deployment rolled back to can fail")
	}
	var ids []string
	for _, d := range past.with(deployment{ID: "a"}).with(deployment{ID: "c"}).with(deployment{ID: "d"}) {
		ids = append(ids, d.ID)
	}
	if !slices.Equal(ids, []string{"d", "c", "a"}) {
		t.Errorf("got %v", ids)
	}
}

func TestAPassHoldsOnlyForItsSite(t *testing.T) {
	past := history(nil).with(deployment{ID: "a", Passed: []string{"plc"}, Site: &standing{Given: "1", Row: "north"}})
	for site, kept := range map[*standing]bool{
		{Given: "1", Row: "north"}: true, {Given: "2", Row: "north"}: false, {Given: "1", Row: "south"}: false,
	} {
		if got := past.with(deployment{ID: "a", Site: site})[0].Passed; (len(got) > 0) != kept {
			t.Errorf("at %+v, the passes are %v", *site, got)
		}
	}
}

func TestDeploymentID(t *testing.T) {
	id := func(version, bootLink, deployed string) string {
		m := devicedir.New(t, platform.MicroShift, "", "")
		layer := m.Boot(t, device.Description{Version: version})
		m.Write(t, "/proc/cmdline", "quiet ostree="+bootLink+"/0 rw\n")
		m.Write(t, bootLink+"/.keep", "")
		if err := os.Symlink("../../../deploy/os/deploy/"+deployed, layer.Path(bootLink, "0")); err != nil {
			t.Fatal(err)
		}
		id, err := deploymentID(layer)
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	first := id("1", "/ostree/boot.0/os/k", "abc.0")
	if first != id("1", "/ostree/boot.1/os/k", "abc.1") {
		t.Error("a rollback, which renumbers the links, changes the ID")
	}
	if first == id("1", "/ostree/boot.0/os/k", "def.0") || first == id("2", "/ostree/boot.0/os/k", "abc.0") {
		t.Error("another base or another layer has the same ID")
	}
}
