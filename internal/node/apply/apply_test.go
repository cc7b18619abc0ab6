package apply

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestAnEarlyApplyLeavesTheSiteToTheBoot(t *testing.T) {
	d := devicedir.New(t, platform.MicroShift, "", "")
	d.BootFleet(t, device.Description{},
		devicedir.Template(nil, map[string]string{"default/pos": `{"type":"bridge","vlan":${vlan}}`}), nil)
	d.Write(t, "/run/systemd/system/.keep", "")
	d.Write(t, "/bin/systemctl", "#!/bin/sh\n[ $1 != show ] || echo \"$JOB\"\n")
	testenv.Must(t, os.Chmod(d.Root+"/bin/systemctl", 0o755))
	t.Setenv("PATH", d.Root+"/bin")
	m := testenv.Value(open(d.Root, io.Discard, io.Discard))

	// With no job, the unit has failed or was installed in this boot, and apply must do its work.
	for _, job := range []string{"117", ""} {
		t.Setenv("JOB", job)
		err := m.apply(t.Context(), time.Millisecond)
		if waited := strings.Contains(fmt.Sprint(err), "not online"); waited != (job != "") ||
			m.has(device.SiteStatePath) == waited {
			t.Errorf("with the job %q, got %v; the site is settled: %t", job, err, m.has(device.SiteStatePath))
		}
	}
}
