package status

import (
	"fmt"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestDevicePlugin(t *testing.T) {
	const taken = `{"example.com/du":{"taken":true}}`
	for _, test := range []struct {
		name, state, registrations, want string
		failsHealth                      bool
	}{
		{"taken", "active", taken, "", false},
		{"stopped", "inactive", taken, "netlayer-device-plugin.service is inactive", true},
		{"starting", "active", "", "has not reported", false},
		{"no pools", "active", "{}", "its pool has not been set up", false},
		{"refused", "active", `{"example.com/du":{"problem":"no thanks"}}`, "example.com/du: no thanks", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := newDevice(t, platform.Kubeadm)
			d.layer.Pools = []device.Pool{
				{Name: "a", Resource: "example.com/du"}, {Name: "b", Resource: "example.com/du"}, {Name: "c"},
			}
			d.runtimeState = test.state
			if test.registrations != "" {
				d.write(device.RegistrationsPath, test.registrations)
			}
			r := &inspection{Report: &Report{}, system: system{systemctl: d.systemctl}}
			r.inspectDevicePlugin(t.Context(), d.layer)
			if len(r.Faults) != min(1, len(test.want)) {
				t.Fatalf("got %v", r.Faults)
			}
			for _, f := range r.Faults {
				if testenv.WantText(t, fmt.Sprint(f), test.want); f.FailsHealth() != test.failsHealth {
					t.Errorf("%v: fails health: %t", f, f.FailsHealth())
				}
			}
			if got := d.faults(); strings.Contains(got, "resource-not-offered") != (test.want != "") {
				t.Errorf("status has %q", got)
			}
		})
	}
}

func TestDevicePluginIsLookedForInItsOwnPlace(t *testing.T) {
	d := newDevice(t, platform.Kubeadm)
	d.layer.Components = append(d.layer.Components, device.Component{Binaries: []string{device.DevicePluginName}})
	if got := d.faults(); got != "error layer-broken fails" {
		t.Errorf("without the binary: %q", got)
	}
	d.write(device.DevicePluginBinary, "")
	if got := d.faults(); got != "" {
		t.Errorf("with the binary: %q", got)
	}
}
