package blueprint_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	osbuild "github.com/osbuild/blueprint/pkg/blueprint"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/pkg/blueprint"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

var ours = osbuild.Package{Name: "netlayer-site", Version: "1.0.0-1.abc"}

func read(t *testing.T, text string) (*blueprint.Blueprint, source.Findings) {
	t.Helper()
	var files source.Files
	if _, findings := files.ReadStream("site.toml", strings.NewReader(text)); len(findings) > 0 {
		t.Fatal(findings)
	}
	return blueprint.Read(&files, "site.toml", ours.Name)
}

func decode(t *testing.T, text string) osbuild.Blueprint {
	t.Helper()
	var decoded osbuild.Blueprint
	if _, err := toml.Decode(text, &decoded); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return decoded
}

func TestMergeLosesNothing(t *testing.T) {
	const rest = `
[customizations]
key_of_a_newer_osbuild = true # why we set it

[[customizations.user]]
name = "admin"
password = "not hashed yet"

[[customizations.files]]
path = "/etc/motd"
data = """
packages = [
"""`
	for style, packages := range map[string]string{
		"none":        "",
		"tables":      "[[packages]]\nname = \"microshift\"\nversion = \"*\"\n",
		"indented":    "  [[ packages ]]\n  name = \"microshift\"\n",
		"inline":      "packages = [{ name = \"microshift\" }] # [ours]\n",
		"empty":       "packages = []\n",
		"many lines":  "\"packages\" = [ # first\n  { name = \"microshift-multus-release-info\" },\n]\n",
		"with a BOM":  "",
		"with CRLF\r": "packages = []\r\n",
	} {
		theirs := "# Our site\nname = \"site\"\nversion = \"2.1.0\"\n" + packages + rest
		saved := theirs
		if style == "with a BOM" {
			saved = "\ufeff" + theirs
		}
		b, findings := read(t, saved)
		if len(findings) > 0 {
			t.Fatalf("%s: %v", style, findings)
		}
		merged, err := b.WithPackage(ours.Name, ours.Version)
		if err != nil {
			t.Fatalf("%s: %v", style, err)
		}
		got := decode(t, string(merged))
		index := slices.Index(got.Packages, ours)
		if index < 0 {
			t.Fatalf("%s: our package is not in\n%s", style, merged)
		}
		got.Packages = slices.Delete(got.Packages, index, index+1)
		if diff := cmp.Diff(decode(t, theirs), got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", style, diff)
		}
		if !strings.HasPrefix(string(merged), "# Our site\n") || !strings.Contains(string(merged), rest) {
			t.Errorf("%s: comments or unknown keys are lost in\n%s", style, merged)
		}
	}
}

func TestAPackageThatIsListedIsNotAddedTwice(t *testing.T) {
	const theirs = "name = \"site\"\n[[packages]]\nname = \"netlayer-site\"\nversion = \"*\"\n"
	b, _ := read(t, theirs)
	if merged, err := b.WithPackage(ours.Name, ours.Version); err != nil || string(merged) != theirs {
		t.Errorf("got %v and\n%s", err, merged)
	}
}

func TestFaultsInTheirBlueprint(t *testing.T) {
	for text, want := range map[string]string{
		"[[packages]]\nname = \"microshift-multus\"":                      "2:8 error blueprint-conflict",
		"[[modules]]\nname = \"microshift-multus-4.20*\"":                 "2:8 error blueprint-conflict",
		"packages = [{ name = \"microshift-*\" }]":                        "1:22 error blueprint-conflict",
		"[[packages]]\nname = \"netlayer-site\"\nversion = \"1.0.0\"":     "3:11 error blueprint-conflict",
		"[[customizations.files]]\npath = \"/etc/a\"\nuri = \"a/b.conf\"": "3:7 warning blueprint-relative-uri",
		"name = \"a\"\npackages = \"vim\"":                                "2:12 error blueprint-invalid",
		"name = ":                                                         "1:7 error toml-syntax",
	} {
		b, findings := read(t, text)
		if len(findings) != 1 {
			t.Fatalf("%q: got %v", text, findings)
		}
		f := findings[0]
		if got := fmt.Sprintf("%d:%d %s %s", f.Line, f.Column, f.Severity, f.Rule); got != want ||
			(b == nil) != (f.Severity == source.Error) {
			t.Errorf("%q: got %v, want %s", text, f, want)
		}
	}
}

func TestABlueprintWithNoKubernetesWarns(t *testing.T) {
	for _, test := range []struct {
		platform       *platform.Platform
		text, warnedAt string
	}{
		{platform.MicroShift, `name = "site"`, "site.toml:1:1"},
		{
			platform.MicroShift,
			"name = 'site'\npackages = [{ name = 'microshift-release-info' }, { name = 'kubelet' }]", "site.toml:2:1",
		},
		{platform.MicroShift, "packages = [{ name = 'vim' }, { name = 'microshift' }]", ""},
		{platform.MicroShift, "modules = [{ name = 'microshift-4.20*' }]", ""},
		{platform.MicroShift, "packages = [{ name = 'microshift-olm' }]", ""},
		{platform.Kubeadm, "packages = [{ name = 'microshift' }, { name = 'kubernetes1.34-client' }]", "site.toml:1:1"},
		{platform.Kubeadm, "packages = [{ name = 'kubelet' }]", ""},
		{platform.Kubeadm, "packages = [{ name = 'kubernetes1.34' }]", ""},
		{platform.RKE2, "packages = [{ name = 'rke2-selinux' }]", "site.toml:1:1"},
		{platform.RKE2, "packages = [{ name = 'rke2-agent' }]", ""},
		{platform.K3s, `name = "site"`, ""},
	} {
		b, _ := read(t, test.text)
		got := ""
		for _, f := range b.CheckPlatform(&spec.Spec{Platform: test.platform.Name}) {
			if got += f.Position.String(); f.Severity != source.Warning {
				t.Errorf("%+v: got %v", test, f)
			}
		}
		if got != test.warnedAt {
			t.Errorf("%+v: warned at %q", test, got)
		}
	}
}
