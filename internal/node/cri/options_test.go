package cri

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestWhatSwitchesMultusOn(t *testing.T) {
	const first, dropIn = "config.yaml", "config.yaml.d/50.yml"
	for name, c := range map[string]struct {
		files           map[string]string
		flags, variable string
		want            string
	}{
		"a comma list":     {files: map[string]string{first: "cni: multus,canal"}, want: first},
		"a YAML list":      {files: map[string]string{first: "cni:\n- multus\n- cilium"}, want: first},
		"another network":  {files: map[string]string{first: "cni: cilium\ndisable: multus"}},
		"replaced":         {files: map[string]string{first: "cni: [multus, canal]", dropIn: "cni: canal"}},
		"appended to":      {files: map[string]string{first: "cni: multus", dropIn: "cni+: [canal]"}, want: first},
		"only a drop-in":   {files: map[string]string{dropIn: "cni+: multus,canal"}, want: dropIn},
		"not a drop-in":    {files: map[string]string{dropIn + ".off": "cni: multus,canal"}},
		"broken files":     {files: map[string]string{first: "[cni]", dropIn: "cni: {multus: 1}"}},
		"a flag":           {flags: "--cni multus --cni=canal", want: "--cni in unit"},
		"a variable":       {variable: "multus,canal", want: "RKE2_CNI in the environment of unit"},
		"variable outdone": {variable: "multus,canal", flags: "--cni=canal"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(testenv.WriteFiles(t, c.files))
			t.Setenv("RKE2_CNI", c.variable)
			options := readOptions(platform.RKE2, "unit", strings.Fields("rke2 server -c "+first+" "+c.flags))
			if got := strings.Join(options["cni"].Giving("multus"), " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestDirsNamedInATemplate(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"template": `{{ template "base" . }}
  # conf_dir = "/commented"
  cni_conf_dir = "/of/a/runtime/class"
  conf_dir = "/{{ .Computed }}"
  conf_dir = {{ printf "%q" .Dir }}
  conf_dir = "relative"
  cni = { conf_dir='/a/', "bin_dir" = "/b" }
  bin_dirs = [
    "/c", '/b',
  ]`})
	got := dirsNamedIn(dir+"/template", dir+"/absent")
	if changes := cmp.Diff([][]string{{"/a"}, {"/b", "/c"}}, [][]string{got.conf, got.bin}); changes != "" {
		t.Error(changes)
	}
}
