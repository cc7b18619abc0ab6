package project_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/pkg/project"
)

// enterSite makes a new copy of the site the working directory.
func enterSite(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	testenv.Must(t, writeSite(dir))
	t.Chdir(dir)
}

// command is the path of netlayer, which is built from the checkout.
func command(t *testing.T) string {
	t.Helper()
	t.Chdir(packageDir)
	return testenv.Netlayer(t)
}

func load(t *testing.T, path string) *project.Project {
	t.Helper()
	p, err := project.Load(t.Context(), path, project.LoadOptions{})
	testenv.Must(t, err)
	return p
}

func TestCheckPrintsWhatTheCommandPrints(t *testing.T) {
	netlayer := command(t)
	enterSite(t)
	report := testenv.Value(project.Check(t.Context(), project.CheckOptions{Paths: []string{"."}}))
	testenv.WantError(t, report.Err(), "mistake.toml:2:12: error", "nads/lan.yaml:11:64: warning")
	for _, format := range []string{"text", "json", "github"} {
		var got strings.Builder
		testenv.Must(t, report.Write(&got, format))
		want, err := exec.Command(netlayer, "check", "--format", format, ".").Output()
		testenv.WantError(t, err, "exit status 1")
		if diff := cmp.Diff(string(want), got.String()); diff != "" {
			t.Errorf("%s: %s", format, diff)
		}
	}
}

func TestBuildWritesWhatTheCommandWrites(t *testing.T) {
	netlayer := command(t)
	enterSite(t)
	sameAs := func(dir string, options project.BuildOptions) {
		t.Helper()
		output := testenv.Value(load(t, "netlayer.toml").Build(t.Context(), options))
		if diff := cmp.Diff(testenv.Listing(t, dir), testenv.Listing(t, output.Dir)); diff != "" {
			t.Errorf("%+v: %s", options, diff)
		}
	}
	testenv.Run(t, netlayer, "build", "-o", "plain")
	sameAs("plain", project.BuildOptions{})

	t.Setenv("SOURCE_DATE_EPOCH", "1800000000")
	testenv.Run(t, netlayer, "build", "-o", "dated", "--arch", "amd64")
	sameAs("dated", project.BuildOptions{Arch: "x86_64"})
	t.Setenv("SOURCE_DATE_EPOCH", "1")
	sameAs("dated", project.BuildOptions{Arch: "amd64", SourceDate: time.Unix(1800000000, 0)})
}

func TestPublishGivesTheCommandsDigest(t *testing.T) {
	netlayer := command(t)
	enterSite(t)
	server := registry.Start(t)
	testenv.WriteFile(t, "registries.conf", server.RegistriesConf())
	t.Setenv("CONTAINERS_REGISTRIES_CONF", testenv.Value(filepath.Abs("registries.conf")))
	t.Setenv("SOURCE_DATE_EPOCH", "1800000000")
	// Each has its own repository, since an image that is there already would keep its digest.
	testenv.Run(t, netlayer, "publish", "--digestfile", "command.digest", "--sbom", "command.json",
		server.Host+"/cli:1")

	t.Setenv("SOURCE_DATE_EPOCH", "")
	published, err := load(t, "netlayer.toml").Publish(t.Context(), project.PublishOptions{
		Destination: server.Host + "/library:1", DigestFile: "{name}.digest", SBOMFile: "{name}.json",
		SourceDate: time.Unix(1800000000, 5).In(time.FixedZone("JST", 9*60*60)),
	})
	testenv.Must(t, err)
	want := testenv.ReadFile(t, "command.digest")
	if inFile := testenv.ReadFile(t, "factory.digest"); published.Digest != want || inFile != want {
		t.Errorf("got %s and in the file %s, want %s", published.Digest, inFile, want)
	}
	if diff := cmp.Diff(testenv.ReadFile(t, "command.json"), testenv.ReadFile(t, "factory.json")); diff != "" {
		t.Error(diff)
	}
}

func TestPublishAllReturnsWhatPrecededAnError(t *testing.T) {
	enterSite(t)
	stop := errors.New("stop")
	sites := []*project.Project{load(t, "netlayer.toml"), load(t, "north.toml")}
	all, err := project.PublishAll(t.Context(), sites, project.PublishOptions{
		Destination: "oci:{name}", OnPublished: func(project.Published) error { return stop },
	})
	if !errors.Is(err, stop) || len(all) != 1 || all[0].Destination != "oci:factory" {
		t.Errorf("got %v and %v", all, err)
	}
	if _, err := os.Stat("north"); err == nil {
		t.Error("the second image was published")
	}
}

func TestBadOptionsAreErrors(t *testing.T) {
	enterSite(t)
	p := load(t, "netlayer.toml")
	_, err := p.Build(t.Context(), project.BuildOptions{Arch: "riscv64"})
	testenv.WantError(t, err, "riscv64")
	_, err = p.Publish(t.Context(), project.PublishOptions{})
	testenv.WantError(t, err, "write HOST/REPOSITORY:TAG")
	_, err = project.PublishAll(t.Context(), []*project.Project{p, p}, project.PublishOptions{Destination: "oci:image"})
	testenv.WantError(t, err, "would both be written")
	testenv.WantError(t, p.Report().Write(os.Stdout, "xml"), "xml")
}

func TestOnlyAStrictLoadFailsOnWarnings(t *testing.T) {
	warnings := load(t, "warning.toml").Report().Findings
	_, err := project.Load(t.Context(), "warning.toml", project.LoadOptions{Strict: true})
	failed, ok := errors.AsType[*project.CheckError](err)
	if !ok || len(warnings) != 1 || !slices.Equal(failed.Report.Findings, warnings) {
		t.Errorf("got %v, and without Strict %v", err, warnings)
	}
}

func TestCheckOfADirectoryLeavesAKustomizationsValuesToItsSpec(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{
		"netlayer.toml": "name = 'a'\nbase = 'registry.example.com/os:1'\n" +
			"manifests = ['nads']\nvalues.space = 'shop'\n",
		"nads/kustomization.yaml": "resources: [lan.yaml]\nnamespace: ${space}\nlabels:\n- pairs:\n    in: ${space}\n",
		"nads/lan.yaml": `{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: lan},
  spec: {config: '{"cniVersion": "1.0.0", "type": "macvlan"}'}}`,
	})
	report := testenv.Value(project.Check(t.Context(), project.CheckOptions{Paths: []string{dir}}))
	if len(report.Findings) > 0 || report.Networks != 1 {
		t.Errorf("got %d networks and %v", report.Networks, report.Findings)
	}
}

func TestCheckDefaultsToTheUsualSpec(t *testing.T) {
	report := testenv.Value(project.Check(t.Context(), project.CheckOptions{}))
	if report.Err() != nil || report.Specs != 1 || report.Networks != 1 {
		t.Errorf("got %+v", report)
	}
}

func TestACancelledCheckIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := project.Check(ctx, project.CheckOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestDotDotBehindALinkIsResolvedWithoutChangingTheEnvironment(t *testing.T) {
	enterSite(t)
	site, link := testenv.Value(os.Getwd()), filepath.Join(t.TempDir(), "current")
	testenv.Must(t, os.Symlink(filepath.Join(site, "nads"), link))
	// This sets PWD too, as a shell does.
	t.Chdir(link)
	before := os.Environ()
	p := load(t, "../netlayer.toml")
	testenv.Value(p.Build(t.Context(), project.BuildOptions{Dir: "../out"}))
	published, err := p.Publish(t.Context(), project.PublishOptions{Destination: "oci:../image"})
	testenv.Must(t, err)
	testenv.WantText(t, testenv.ReadFile(t, filepath.Join(site, "image", "index.json")), published.Digest)
	testenv.WantText(t, testenv.ReadFile(t, filepath.Join(site, "out", "Containerfile")), "oci:base")
	if !slices.Equal(before, os.Environ()) {
		t.Error("the environment changed")
	}
}
