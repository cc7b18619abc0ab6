package project_test

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/layer"
	"github.com/netlayer/netlayer/pkg/project"
)

const kargsPath = "/usr/lib/bootc/kargs.d/50-netlayer.toml"

func withHost(t *testing.T, keys string) *project.Project {
	t.Helper()
	testenv.WriteFile(t, "host.toml", "extends = 'netlayer.toml'\n[host]\n"+keys)
	return load(t, "host.toml")
}

func TestBuildBakesKernelArguments(t *testing.T) {
	enterSite(t)
	p := withHost(t, "iommu = true\nhugepages.2M = 64")
	testenv.Value(p.Build(t.Context(), project.BuildOptions{Arch: "amd64"}))

	const root = "out/rootfs/networks"
	var file struct{ Kargs []string }
	// bootc refuses a key that it does not know.
	decoded := testenv.Value(toml.DecodeFile(root+kargsPath, &file))
	unknown := decoded.Undecoded()
	described := testenv.Value(device.ReadDescription(root + device.DescriptionPath)).KernelArgs
	const want = "intel_iommu=on iommu=pt default_hugepagesz=2M hugepages=64"
	if strings.Join(file.Kargs, " ") != want || !slices.Equal(described, file.Kargs) || len(unknown) > 0 {
		t.Errorf("the file has %q and %v, and the description %q", file.Kargs, unknown, described)
	}
	// A later publish onto the image removes what this lists.
	testenv.WantText(t, testenv.ReadFile(t, root+device.FilesPath), kargsPath)
}

func TestHostChangesOnlyTheLastGroup(t *testing.T) {
	enterSite(t)
	options := project.LayerOptions{Arch: "arm64"}
	plain := testenv.Value(withHost(t, "iommu = false\nhugepages.2M = 0").Layer(t.Context(), options))
	if slices.ContainsFunc(plain.Files(), func(f layer.File) bool { return strings.Contains(f.Path, "bootc") }) {
		t.Error("a [host] that asks for nothing adds a file")
	}
	edited := testenv.Value(withHost(t, "iommu = true").Layer(t.Context(), options))
	for i, group := range edited.Groups {
		if changed := group.Digest() != plain.Groups[i].Digest(); changed != (i == len(edited.Groups)-1) {
			t.Errorf("%s changed: %t", group.Name, changed)
		}
	}
	files := edited.Files()
	file := files[slices.IndexFunc(files, func(f layer.File) bool { return f.Path == kargsPath })]
	testenv.WantText(t, string(testenv.Value(io.ReadAll(testenv.Value(file.Open())))), `["iommu.passthrough=1"]`)
}

func TestASizeThatTheArchitectureLacksFailsAtItsLine(t *testing.T) {
	enterSite(t)
	p := withHost(t, "hugepages.32M = 1")
	testenv.Value(p.Layer(t.Context(), project.LayerOptions{Arch: "arm64"}))
	_, err := p.Layer(t.Context(), project.LayerOptions{Arch: "amd64"})
	testenv.WantError(t, err, "host.toml:3:11: amd64 has no huge pages of 32M; use 2M or 1G")
}
