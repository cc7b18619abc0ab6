package cri

import (
	"os"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestRedirectCNI(t *testing.T) {
	const (
		old   = "[plugins.\"io.containerd.grpc.v1.cri\".cni]\n"
		split = "[plugins.'io.containerd.grpc.v1.cri']\nstream_server_port = '0'\n" +
			"[plugins.'io.containerd.cri.v1.runtime'.cni]\n"
		ourConf = "conf_dir = '" + device.ConfDir + "'\n"
		ourBin  = "bin_dir = '" + device.BinDir + "'\n"
		ourBins = "bin_dirs = ['" + device.BinDir + "']\n"
	)
	for name, c := range map[string]struct {
		dump, want string
		dirs       []string
	}{
		"1.7": {
			"imports = ['/etc/containerd/config.toml']\n" + old + "bin_dir = '/a'", old + ourBin + ourConf,
			[]string{"/a", "/usual"},
		},
		"2.0": {split + "bin_dir = '/usual'", split + ourBin + ourConf, []string{"/usual"}},
		"2.1": {
			split + "bin_dir = ''\nbin_dirs = ['/a', '/b/']", split + ourBins + ourConf, []string{"/a", "/b", "/usual"},
		},
		"2.1 with bin_dir": {
			split + "bin_dir = '/a'\nbin_dirs = ['/opt/cni/bin']", split + ourBins + ourConf, []string{"/a", "/usual"},
		},
		"no CRI plugin": {"version = 2", "version = 2", []string{"/usual"}},
	} {
		t.Run(name, func(t *testing.T) {
			changed, settings, err := redirectCNI([]byte(c.dump), cni.Settings{PluginDirs: []string{"/usual"}})
			var got, want table
			if err != nil || toml.Unmarshal(changed, &got) != nil || toml.Unmarshal([]byte(c.want), &want) != nil {
				t.Fatalf("%v\n%s", err, changed)
			}
			if changes := cmp.Diff(want, got) + cmp.Diff(c.dirs, settings.PluginDirs); changes != "" {
				t.Error(changes)
			}
		})
	}
}

func TestReadCRIOConfig(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{
		"crio.conf": "[crio.network]\nnetwork_dir = '/site/net.d'\nplugin_dirs = ['/a']\n" +
			"cni_default_network = 'first'",
		"crio.conf.d/11-ovn.conf":    "[crio.network]\ncni_default_network = 'ovn-kubernetes'",
		"crio.conf.d/12-multus.conf": "[crio.network]\ncni_default_network = 'multus-cni-network'",
		"crio.conf.d/20-any-suffix":  "[crio.network]\nplugin_dirs = ['/run/b/', '/absent']",
		"crio.conf.d/30-other.conf":  "[crio.runtime]\nselinux = true",
	})
	settings := readCRIOConfig(dir, cni.Settings{ConfDir: "/usual", PluginDirs: []string{dir}})
	want := cni.Settings{
		ConfDir:    "/site/net.d",
		PluginDirs: []string{"/run/b", "/absent", dir},
		Network:    "ovn-kubernetes",
		SkipBroken: true,
		NoDelRetry: true,
	}
	wantEnvironment := `CONTAINER_CNI_CONFIG_DIR="/usr/lib/netlayer/net.d"
CONTAINER_CNI_DEFAULT_NETWORK="netlayer"
CONTAINER_CNI_PLUGIN_DIR="/usr/libexec/netlayer/cni,/run/b,` + dir + "\"\n"
	if changes := cmp.Diff(want, settings) + cmp.Diff(wantEnvironment, crioEnvironment(settings)); changes != "" {
		t.Error(changes)
	}
}

// A script stands in for containerd, since the tests have no 2.0.
func TestOnlyVersion3IsMigrated(t *testing.T) {
	bin := t.TempDir()
	testenv.Must(t, os.WriteFile(bin+"/containerd", []byte("#!/bin/sh\necho \"version = $VERSION # $4\"\n"), 0o755))
	t.Setenv("PATH", bin)
	for version, command := range map[string]string{"2": "dump", "3": "migrate", "4": "dump"} {
		t.Setenv("VERSION", version)
		config, err := effectiveConfig(t.Context(), os.DevNull)
		testenv.Must(t, err)
		testenv.WantText(t, string(config), command)
	}
}
