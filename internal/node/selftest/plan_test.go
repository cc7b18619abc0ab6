package selftest

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/sriov"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestPlanLeavesOutPodIdentity(t *testing.T) {
	for _, test := range [][2]string{{
		`{"type":"macvlan","master":"m","MAC":"02:00:00:00:00:01",
			"args":{"cni":{"ips":["10.0.0.9"]}},"runtimeConfig":{}}`,
		`{"master":"m","type":"macvlan"}`,
	}, {
		`{"type":"bridge","forceAddress":true,"IPAM":{"type":"static","addresses":[{"address":"10.0.0.9/24"}]}}`,
		`{"type":"bridge"}`,
	}, {
		`{"type":"bridge","ipam":{"type":"whereabouts","range":"10.0.0.0/24"}}`,
		`{"type":"bridge"}`,
	}, {
		`{"type":"ipvlan","master":"m","ipam":{"type":"static"}}`,
		`{"ipam":` + placeholderIPAM + `,"master":"m","type":"ipvlan"}`,
	}, {
		`{"type":"bridge","ipam":{"type":"dhcp","provide":[{"option":"61","value":"a"},{"option":"60","value":"b"}]}}`,
		`{"ipam":{"provide":[{"option":"60","value":"b"}],"type":"dhcp"},"type":"bridge"}`,
	}} {
		config, want := test[0], test[1]
		p, err := newPlan(devicedir.NAD("default/lan", config), nil, sriov.Spare{})
		if err != nil {
			t.Fatalf("%s: %v", config, err)
		}
		if got := string(p.list.Bytes); got != `{"name":"lan","plugins":[`+want+`]}` {
			t.Errorf("%s\n got %s\nwant %s", config, got, want)
		}
	}
}

func TestPlanRefuses(t *testing.T) {
	pooled := devicedir.NAD("default/lan", `{"type":"host-device"}`)
	pooled.Metadata.Annotations = map[string]string{device.ResourceNameAnnotation: "example.com/nic"}
	nads := map[string]device.Object{"device plugin": pooled}
	for want, config := range map[string]string{
		"no config":             "",
		"plugin sriov":          `{"type":"sriov","master":7}`,
		"plugin route-override": `{"plugins":[{"type":"bridge"},{"type":"route-override"}]}`,
		"plugin macvlan":        `{"plugins":[{"type":"bridge"},{"type":"macvlan"}]}`,
		"passthru":              `{"type":"macvlan","master":"m","mode":"passthru"}`,
		"inside a pod":          `{"type":"vlan","master":"net1","linkInContainer":true}`,
		"chosen by the pod":     `{"type":"host-device"}`,
		"ptp needs an address":  `{"type":"ptp","ipam":{"type":"static"}}`,
	} {
		nads[want] = devicedir.NAD("default/lan", config)
	}
	for want, nad := range nads {
		if _, err := newPlan(nad, nil, sriov.Spare{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", nad.Spec.Config, err, want)
		}
	}
}
