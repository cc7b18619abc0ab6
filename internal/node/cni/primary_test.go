package cni

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"

	"github.com/netlayer/netlayer/internal/testenv"
)

func list(name, plugin string) string {
	return `{"cniVersion":"1.0.0","name":"` + name + `","plugins":[{"type":"` + plugin + `"}]}`
}

func newSettings(t *testing.T, files map[string]string) Settings {
	return Settings{
		ConfDir:    testenv.WriteFiles(t, files),
		PluginDirs: []string{testenv.WriteFiles(t, map[string]string{"flannel": "", "portmap": "", "loopback": ""})},
	}
}

func TestPrimaryNetwork(t *testing.T) {
	good := list("cbr0", "flannel")
	for name, c := range map[string]struct {
		files      map[string]string
		network    string
		skipBroken bool
		want       string
	}{
		"first by name": {
			files: map[string]string{"20-b.conflist": list("b", "flannel"), "10-a.conflist": good}, want: "cbr0",
		},
		"single config": {files: map[string]string{"10-a.json": `{"name":"one","type":"flannel"}`}, want: "one"},
		"other suffix":  {files: map[string]string{"10-a.conflist.bak": good}, want: "has no config for it"},
		"never itself": {
			files: map[string]string{"00-a.conflist": list("copy", "netlayer"), "10-a.conflist": good}, want: "cbr0",
		},
		"never Multus": {
			files: map[string]string{"00-a.conflist": list("m", "multus-shim"), "10-a.conflist": good}, want: "cbr0",
		},
		"empty Multus file": {files: map[string]string{"00-multus.conf": "", "10-a.conflist": good}, want: "cbr0"},
		"never loopback": {
			files: map[string]string{"99-lo.conflist": list("lo", "loopback")}, want: "has no config for it",
		},
		"half written": {
			files: map[string]string{"05-a.conflist": `{"na`, "10-a.conflist": good}, want: "05-a.conflist: ",
		},
		"no plugins": {
			files: map[string]string{"05-a.conflist": `{"name":"a","plugins":[]}`}, want: "no plugins in list",
		},
		"binary not yet in": {
			files: map[string]string{"05-a.conflist": list("a", "late"), "10-a.conflist": good},
			want:  `failed to find plugin "late"`,
		},
		"CRI-O skips broken": {
			files: map[string]string{"05-a.conflist": `{"na`, "10-a.conflist": good}, skipBroken: true, want: "cbr0",
		},
		"named": {
			files:   map[string]string{"05-a.conflist": list("a", "flannel"), "10-a.conflist": good},
			network: "cbr0",
			want:    "cbr0",
		},
		"named and absent": {
			files: map[string]string{"10-a.conflist": good}, network: "ovn", want: `no config named "ovn"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			settings := newSettings(t, c.files)
			settings.Network, settings.SkipBroken = c.network, c.skipBroken
			network, err := settings.PrimaryNetwork()
			if err == nil && network.Name != c.want ||
				err != nil && (!strings.Contains(c.want, " ") || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %+v, %v; want %q", network, err, c.want)
			}
		})
	}
}

func TestInlineConfig(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"drop-ins and the highest version": {
			map[string]string{
				"10-a.conflist": `{"cniVersions":["0.4.0","1.1.0","9.0.0"],"name":"cbr0",` +
					`"plugins":[{"type":"flannel","delegate":{"mtu":1400}}]}`,
				"cbr0/ports.conf": `{"type":"portmap","capabilities":{"portMappings":true,"dns":false}}`,
			},
			`{"cniVersion":"1.1.0","name":"cbr0","plugins":[{"delegate":{"mtu":1400},"type":"flannel"},` +
				`{"capabilities":{"portMappings":true,"dns":false},"runtimeConfig":{"portMappings":[1]},` +
				`"type":"portmap"}]}`,
		},
		"no version": {
			map[string]string{"10-a.conf": `{"name":"old","type":"flannel"}`},
			`{"cniVersion":"0.1.0","name":"old","plugins":[{"name":"old","type":"flannel"}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			network, err := newSettings(t, c.files).PrimaryNetwork()
			if err != nil {
				t.Fatal(err)
			}
			got, err := InlineConfig(network, map[string]json.RawMessage{
				"portMappings": []byte("[1]"), "dns": []byte("{}"),
			})
			if err != nil || string(got) != c.want {
				t.Fatalf("got %s, %v\nwant %s", got, err, c.want)
			}
			if _, err := libcni.NetworkConfFromBytes(got); err != nil {
				t.Error(err)
			}
		})
	}
}
