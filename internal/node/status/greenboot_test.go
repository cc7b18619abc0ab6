package status

import (
	"os"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
)

// asFlightControlWrites is the line that its script adds from 1.1 on.
const asFlightControlWrites = `DISABLED_HEALTHCHECKS=( "30-netlayer.sh" "40_microshift_running_check.sh")` + "\n"

func TestADisabledHealthCheck(t *testing.T) {
	d := newDevice(t, platform.MicroShift)
	if !d.layer.Has("/usr/lib/greenboot/check/required.d/" + greenbootCheck) {
		t.Fatal("the layer's check has another name")
	}
	for config, disabled := range map[string]bool{
		asFlightControlWrites: true,
		"DISABLED_HEALTHCHECKS=(\n\t'a.sh' # (slow)\n\t30-netlayer.sh\n)\n": true,
		asFlightControlWrites + `DISABLED_HEALTHCHECKS+=("a.sh")`:           true,
		asFlightControlWrites + "DISABLED_HEALTHCHECKS=()":                  false,
		asFlightControlWrites + "DISABLED_HEALTHCHECKS=":                    false,
		"### " + asFlightControlWrites:                                      false,
		"DISABLED_HEALTHCHECKS=(\n# 30-netlayer.sh\n130-netlayer.sh)":       false,
	} {
		d.write(GreenbootConfig, config)
		if got := d.faults(); got != map[bool]string{true: "warning health-check-off"}[disabled] {
			t.Errorf("with %q, the faults are %q", config, got)
		}
	}
}

func TestFlightControlIsNamedWhileItsUnitRuns(t *testing.T) {
	d := newDevice(t, platform.MicroShift)
	d.write(GreenbootConfig, asFlightControlWrites)
	want := func(named bool) {
		t.Helper()
		if out := testenv.Value(d.status()); strings.Contains(out, "Flight Control has switched") != named {
			t.Errorf("want it named: %t, got\n%s", named, out)
		}
	}
	want(false)
	d.write("/usr/lib/systemd/system/"+flightControlUnit, "")
	want(true)
	d.write("/etc/systemd/system/.keep", "")
	testenv.Must(t, os.Symlink(os.DevNull, d.layer.Path("/etc/systemd/system", flightControlUnit)))
	want(false)
}
