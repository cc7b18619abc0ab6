package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

// record builds the release from git's history, and keeps its API and what it writes for its site.
func (r release) record(t *testing.T) {
	testenv.Tools(t, "git", "tar", "make")
	dir, archive := t.TempDir(), filepath.Join(t.TempDir(), "source.tar")
	testenv.Run(t, "git", "-C", testenv.Repo(t), "archive", "--output", archive, string(r))
	testenv.Run(t, "tar", "--extract", "--file", archive, "--directory", dir)
	testenv.Run(t, "make", "-C", dir, "build")

	for _, name := range []string{cacheDir, imageDir, rootDir, siteDir + "/netlayer.lock"} {
		testenv.Must(t, os.RemoveAll(r.path(name)))
	}
	r.recordAPI(t, dir)
	r.writePrograms(t)
	r.recordFormats(t, r.newSite(t, filepath.Join(dir, "bin", "netlayer")))
}

// program is a tiny executable that its name tells from the others.
func program(arch, name string) string { return tiny.Executable(arch, 0) + name }

// writePrograms adds to the site the binaries that its spec names by path.
func (r release) writePrograms(t *testing.T) {
	for _, arch := range cniassets.Architectures() {
		plugins := map[string]string{"LICENSE": "The plugins' terms.\n"}
		for _, name := range cniassets.ReferencePlugins() {
			plugins[name] = program(arch, name)
		}
		testenv.WriteFile(t, r.path(siteDir, "bin", arch, "plugins.tar.gz"), tiny.Gzip(t, tiny.Tar(t, plugins)))
		testenv.WriteFile(t, r.path(siteDir, "bin", arch, "multus"), program(arch, "multus"))
		testenv.WriteFile(t, r.path(siteDir, "bin", arch, "program"), program(arch, ""))
	}
}

func (r release) recordFormats(t *testing.T, s *site) {
	writeImage(t, s.path("base"), "usr/lib/os-release", func(string) string { return "ID=test\n" })
	writeImage(t, s.path("gadget"), "opt/cni/gadget-cni", func(arch string) string { return program(arch, "gadget") })
	widget := testenv.WriteFiles(t, map[string]string{
		"go.mod":                 "module example.com/widget\n",
		"LICENSE":                "The widget's terms.\n",
		"cmd/widget-cni/main.go": "package main\n\nfunc main() {}\n",
	})
	sum := testenv.Value(dirhash.HashDir(widget, "example.com/widget@v1.0.0", dirhash.Hash1))
	s.env = append(s.env, "FAKE_GO_MODULE="+widget, "FAKE_GO_SUM="+sum)

	s.run("lock --strict")
	s.run("bundle --strict -o " + bundleFile)
	s.run("publish --locked --strict --arch amd64 oci:" + imageDir)
	// One architecture keeps the cache small.
	s.cache = t.TempDir()
	s.run(build + " --strict")

	for _, name := range []string{"netlayer.lock", bundleFile} {
		testenv.WriteFile(t, r.path(siteDir, name), testenv.ReadFile(t, s.path(name)))
	}
	for _, name := range []string{"assets/records", "assets/blobs"} {
		copyFiles(t, r.path(cacheDir, name), filepath.Join(s.cache, name))
	}
	copyFiles(t, r.path(imageDir), s.path(imageDir))
	for _, name := range []string{
		layerJSON, networksJSON,
		"usr/libexec/netlayer/cni/multus", "usr/libexec/netlayer/cni/sbr",
		"usr/libexec/netlayer/cni/widget", "usr/libexec/netlayer/cni/gadget",
		"usr/share/licenses/netlayer/multus/NOTICE", "usr/share/licenses/netlayer/widget/LICENSE",
	} {
		testenv.WriteFile(t, r.path(rootDir, name), testenv.ReadFile(t, s.built(name)))
	}
}

// copyFiles copies a directory, and makes no file executable.
func copyFiles(t *testing.T, to, from string) {
	for _, entry := range testenv.Value(os.ReadDir(from)) {
		target, source := filepath.Join(to, entry.Name()), filepath.Join(from, entry.Name())
		if entry.IsDir() {
			copyFiles(t, target, source)
		} else {
			testenv.WriteFile(t, target, testenv.ReadFile(t, source))
		}
	}
}

// writeImage writes an OCI layout whose image holds one file for each architecture.
func writeImage(t *testing.T, dir, file string, content func(arch string) string) {
	var index v1.ImageIndex = empty.Index
	for _, arch := range cniassets.Architectures() {
		layer := testenv.Value(crane.Layer(map[string][]byte{file: []byte(content(arch))}))
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        registry.BaseImage(arch, layer),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	testenv.Must(t, testenv.Value(layout.Write(dir, empty.Index)).AppendIndex(index))
}
