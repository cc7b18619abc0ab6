package cli_test

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/netlayer/netlayer/internal/cli"
	"github.com/netlayer/netlayer/internal/show"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

const showSpec = `name = "stores"
base = "registry.example.com/os:1"
[uplinks.lan]
match = { names = ["eno2"] }
[[network]]
name = "pos"
type = "macvlan"
master = "lan.${vlan}"
ipam = { type = "dhcp" }
`

func TestShowGivesTheSameForAnImageAsForItsSpec(t *testing.T) {
	server := registry.Start(t)
	dir := testenv.WriteFiles(t, map[string]string{
		"fleet.toml":  showSpec + "[sites]\ntable = \"stores.csv\"\n",
		"hidden.toml": showSpec + "[sites]\ntable = \"stores.csv\"\nbake = false\n",
		"plain.toml":  strings.Replace(showSpec, "${vlan}", "7", 1),
		"stores.csv":  "site,hostname,vlan\nnorth,edge-1,120\nsouth,edge-2,130\n",
		"policy.json": `{"default": [{"type": "insecureAcceptAnything"}]}`,
	})
	run := func(status int, args ...string) string {
		t.Helper()
		var stdout, stderr strings.Builder
		args = append(args, "--tls-verify=false", "--signature-policy", filepath.Join(dir, "policy.json"))
		if got := cli.Run(t.Context(), args, nil, &stdout, &stderr); got != status {
			t.Fatalf("%v: exit status %d\n%s", args, got, &stderr)
		}
		return stdout.String() + stderr.String()
	}
	specOf := func(name string) string { return filepath.Join(dir, name+".toml") }
	imageOf := func(name string) string { return server.Host + "/os:" + name }
	for _, name := range []string{"fleet", "hidden", "plain"} {
		run(0, "publish", "--layer-only", "-f", specOf(name), imageOf(name))
	}
	published := testenv.Value(testenv.Value(crane.Pull(imageOf("fleet"), crane.Insecure)).Manifest())
	server.TakeRequests()

	for _, c := range [][]string{
		{"fleet", "--site", "north"}, {"fleet", "--site", "south", "--value", "vlan=9"}, {"fleet"}, {"plain"},
	} {
		for _, format := range show.Formats() {
			if format == "site-file" && len(c) == 1 {
				continue
			}
			args := slices.Concat([]string{"show", "--format", format}, c[1:], []string{"-f"})
			if want, got := run(0, append(args, specOf(c[0]))...), run(0, append(args, imageOf(c[0]))...); got != want {
				t.Errorf("%v as %s: the image gives\n%s\nand the spec\n%s", c, format, got, want)
			}
		}
	}
	requests := server.TakeRequests()
	for i, layer := range published.Layers {
		fetched := slices.ContainsFunc(requests, func(r string) bool { return path.Base(r) == layer.Digest.String() })
		if fetched != (i == len(published.Layers)-1) {
			t.Errorf("the layer of %d bytes: fetched = %t", layer.Size, fetched)
		}
	}

	testenv.WantText(t, run(0, "show", "-f", imageOf("plain")), "macvlan on lan.7")
	testenv.WantText(t, run(1, "show", "-f", imageOf("fleet"), "--site", "north", "--value", "vlan=5000"),
		"--value: error:", "from 1 to 4094")
	testenv.WantText(t, run(0, "show", "-f", specOf("hidden"), "--site", "north"), "lan.120", "leaves the table out")
	testenv.WantText(t, run(1, "show", "-f", imageOf("hidden"), "--site", "north"), "holds no table")
	testenv.WantText(t, run(0, "show", "-f", imageOf("hidden"), "--site", "north", "--value", "vlan=8"), "lan.8")

	base := testenv.Value(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64"}))
	testenv.Must(t, crane.Push(base, imageOf("base"), crane.Insecure))
	testenv.WantText(t, run(1, "show", "-f", imageOf("base")), "has no netlayer layer")
}
