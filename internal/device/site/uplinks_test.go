package site_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestABondWaitsOnlyIfAllItsPortsDo(t *testing.T) {
	template := devicedir.Template(nil, map[string]string{"shop/pos": `{"type":"bridge","bridge":"br"}`})
	template.Bridges = map[string]site.Document{"br": devicedir.Document(`{"uplink":"lan"}`)}
	template.Uplinks = map[string]site.Document{
		"a":   devicedir.Document(`{"match":{"names":["${one}"]}}`),
		"b":   devicedir.Document(`{"match":{"names":["${two}"]}}`),
		"lan": devicedir.Document(`{"bond":{"ports":["a","b"]}}`),
	}
	setup := testenv.Value(template.Render(site.Values{"two": "eth2"}))
	want := &device.Bond{
		Mode: device.ActiveBackup, MIIMon: 100, Ports: []string{"b"}, Waiting: map[string][]string{"a": {"one"}},
	}
	if diff := cmp.Diff(want, setup.Uplinks[1].Bond); diff != "" || setup.Waiting != nil {
		t.Errorf("%s%v wait", diff, setup.Waiting)
	}
	setup = testenv.Value(template.Render(nil))
	waiting := []site.Waiting{{Network: "shop/pos", Missing: []string{"one", "two"}}}
	if diff := cmp.Diff(waiting, setup.Waiting); diff != "" || setup.Uplinks != nil {
		t.Errorf("%s%v are set up", diff, setup.Uplinks)
	}
}
