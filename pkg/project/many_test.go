package project_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/project"
)

// loadMany writes specs that extend the site's, each with one of the texts in turn.
func loadMany(t *testing.T, n int, texts ...string) []*project.Project {
	t.Helper()
	var paths []string
	for i := range n {
		text := fmt.Sprintf("extends = \"netlayer.toml\"\nname = \"s%d\"\n", i)
		if len(texts) > 0 {
			text += texts[i%len(texts)]
		}
		paths = append(paths, fmt.Sprintf("s%d.toml", i))
		testenv.WriteFile(t, paths[i], text)
	}
	projects, err := project.LoadAll(t.Context(), paths, project.LoadOptions{})
	testenv.Must(t, err)
	return projects
}

func publishAll(t *testing.T, projects []*project.Project, options project.PublishOptions) []project.Published {
	t.Helper()
	options.Architectures = []string{"amd64"}
	published, err := project.PublishAll(t.Context(), projects, options)
	testenv.Must(t, err)
	return published
}

func startRegistry(t *testing.T) *registry.Server {
	t.Helper()
	server := registry.Start(t)
	testenv.WriteFile(t, "registries.conf", server.RegistriesConf())
	t.Setenv("CONTAINERS_REGISTRIES_CONF", testenv.Value(filepath.Abs("registries.conf")))
	return server
}

// bytesRead is what the kernel counts for this process during the work.
func bytesRead(t *testing.T, work func()) int64 {
	t.Helper()
	total := func() (n int64) {
		text, err := os.ReadFile("/proc/self/io")
		if err != nil {
			testenv.Missing(t, "/proc/self/io")
		}
		testenv.Value(fmt.Sscanf(string(text), "rchar: %d", &n))
		return n
	}
	before := total()
	work()
	return total() - before
}

func TestManySpecsReadTheirBinariesOnce(t *testing.T) {
	enterSite(t)
	const padding = 4 << 20
	for _, name := range []string{"multus", "bridge"} {
		testenv.WriteFile(t, "bin/amd64/"+name, tiny.Executable("amd64", 0)+strings.Repeat(name[:1], padding))
	}
	// Two sets of plugins have bridge in common.
	projects := loadMany(t, 20, "", `plugins = ["dummy"]`)
	publish := func(projects []*project.Project) func() {
		return func() { publishAll(t, projects, project.PublishOptions{Destination: "oci:images:{name}"}) }
	}
	publish(projects)()
	if one, all := bytesRead(t, publish(projects[:1])), bytesRead(t, publish(projects)); one < 2*padding ||
		all > one+padding/2 {
		t.Errorf("one spec reads %d bytes, and %d read %d", one, len(projects), all)
	}
}

func TestEachSpecOfARunGetsItsOwnImage(t *testing.T) {
	enterSite(t)
	testenv.WriteFile(t, "other/multus", tiny.Executable("amd64", 7))
	testenv.WriteFile(t, "NOTICE", "terms")
	projects := loadMany(t, 5, "", `plugins = ["dummy"]`, "[assets.multus]\npath = \"other\"",
		"[assets.multus]\npath = \"other\"\nlicenses = [\"NOTICE\"]",
		"[assets.multus]\npath = \"other\"\nversion = \"v9\"")
	for i, together := range publishAll(t, projects, project.PublishOptions{Destination: "oci:together:{name}"}) {
		alone := publishAll(t, projects[i:i+1], project.PublishOptions{Destination: "oci:alone:{name}"})
		if together.Digest != alone[0].Digest {
			t.Errorf("%s is %s, but alone %s", together.Destination, together.Digest, alone[0].Digest)
		}
	}
}

func TestALaterRunSeesWhatHasChanged(t *testing.T) {
	enterSite(t)
	client := testenv.Value(image.NewClient(project.RegistryOptions()))
	defer client.Close()
	projects, options := loadMany(t, 2), project.PublishOptions{Destination: "oci:images:{name}", Images: client}
	before := publishAll(t, projects, options)

	testenv.Must(t, os.RemoveAll("images"))
	// Neither its size nor its time shows the change.
	const binary = "bin/amd64/multus"
	written := testenv.Value(os.Stat(binary)).ModTime()
	testenv.WriteFile(t, binary, tiny.Executable("amd64", 7))
	testenv.Must(t, os.Chtimes(binary, written, written))
	if after := publishAll(t, projects, options); after[1].Digest == before[1].Digest {
		t.Error("the new binary is not in the image")
	}
	img := testenv.Value(client.Open(t.Context(), image.Source{Name: "oci:images:s1"}))
	for _, layer := range img.Layers() {
		testenv.Value(os.Stat("images/blobs/" + strings.Replace(layer.Digest, ":", "/", 1)))
	}
}

func TestARepositoryIsAskedForEachBlobOnce(t *testing.T) {
	enterSite(t)
	server := startRegistry(t)
	base := registry.Push(t, server.Host+"/os:1", registry.BaseImage("amd64"))
	projects := loadMany(t, 10, fmt.Sprintf("base = %q", base))
	// The second run finds every image there.
	for range 2 {
		server.TakeRequests()
		publishAll(t, projects, project.PublishOptions{Destination: server.Host + "/fleet:{name}"})
		times := map[string]int{}
		for _, request := range server.TakeRequests() {
			// containers/image looks once more before it sends a blob.
			times[request]++
			if times[request] == 3 && request != "GET /v2/" && !strings.HasSuffix(request, "/uploads/") {
				t.Errorf("%s is repeated", request)
			}
		}
	}
}

func TestALayoutsTagsMoveInGroups(t *testing.T) {
	enterSite(t)
	indexes := map[string]bool{}
	published := publishAll(t, loadMany(t, 40), project.PublishOptions{
		Destination: "oci:images:{name}",
		OnPublished: func(p project.Published) error {
			index := testenv.ReadFile(t, "images/index.json")
			testenv.WantText(t, index, p.Digest)
			indexes[index] = true
			return nil
		},
	})
	var got []project.Published
	for _, entry := range testenv.Value(testenv.Value(layout.ImageIndexFromPath("images")).IndexManifest()).Manifests {
		got = append(got, project.Published{
			Destination: "oci:images:" + entry.Annotations["org.opencontainers.image.ref.name"],
			Digest:      entry.Digest.String(),
		})
	}
	if len(published) != 40 || !slices.Equal(got, published) || len(indexes) > 12 {
		t.Errorf("the index was written %d times and lists %v, want %v", len(indexes), got, published)
	}
}

func TestAFailureLeavesTheEarlierTagsOfItsGroupMoved(t *testing.T) {
	enterSite(t)
	server := startRegistry(t)
	layer := testenv.Value(crane.Layer(map[string][]byte{"usr/other": nil}))
	base := registry.Push(t, server.Host+"/os:1", registry.BaseImage("amd64", layer))
	// Only the last spec needs the registry, which turns it away once the images are built.
	const last = 11
	projects := loadMany(t, last+1, append(make([]string, last), fmt.Sprintf("base = %q", base))...)
	published, err := project.PublishAll(t.Context(), projects, project.PublishOptions{
		Destination: "oci:images:{name}", Architectures: []string{"amd64"},
		OnPublished: func(project.Published) error {
			server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
				w.WriteHeader(http.StatusForbidden)
				return true
			})
			return nil
		},
	})
	testenv.WantError(t, err, "publish oci:images:s11")
	tags := testenv.Value(testenv.Value(layout.ImageIndexFromPath("images")).IndexManifest()).Manifests
	if len(published) != last || len(tags) != last {
		t.Errorf("%d are reported and %d tagged, want %d", len(published), len(tags), last)
	}
}

func TestLoadAllReportsWhatSpecsShareOnce(t *testing.T) {
	enterSite(t)
	testenv.WriteFile(t, "copy.toml", "extends = \"warning.toml\"\nname = \"copy\"\n")
	_, err := project.LoadAll(t.Context(), []string{"mistake.toml", "warning.toml", "copy.toml"}, project.LoadOptions{})
	if failed, ok := errors.AsType[*project.CheckError](err); !ok || len(failed.Report.Findings) != 2 {
		t.Errorf("want an error and a warning, got %v", err)
	}
}
