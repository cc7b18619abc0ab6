// Without this tag, osbuild's library needs the C headers of gpgme.
//go:build containers_image_openpgp

package e2e_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/osbuild/blueprint/pkg/blueprint"
	"github.com/osbuild/image-builder/pkg/distro"
	"github.com/osbuild/image-builder/pkg/distrofactory"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestOSBuildAcceptsTheBlueprint(t *testing.T) {
	theirs := filepath.Join(t.TempDir(), "site.toml")
	testenv.WriteFile(t, theirs,
		"name = \"theirs\"\n[[packages]]\nname = \"microshift\"\n[customizations.services]\n"+
			"enabled = [\"microshift\"]\n")
	for keys, others := range map[string][]string{"": nil, "blueprint = " + quote(t, theirs): {"microshift"}} {
		out := testenv.Build(t, specHead+keys+bridgeNetwork)
		ours := strings.TrimSuffix(filepath.Base(glob(t, out, "repo", "*.rpm")[0]), ".rpm")
		ours = ours[:strings.LastIndex(ours, ".")]
		for name, imageType := range map[string]string{"rhel-9.6": "edge-commit", "fedora-42": "iot-commit"} {
			packages := osbuildPackages(t, name, imageType, readBlueprint(t, out))
			for _, want := range append(others, ours) {
				if !slices.Contains(packages, want) {
					t.Errorf("%s does not install %s", imageType, want)
				}
			}
		}
	}
}

func osbuildPackages(t *testing.T, distroName, typeName string, b *blueprint.Blueprint) []string {
	t.Helper()
	testenv.Must(t, b.Initialize())
	arch, err := distrofactory.NewDefault().GetDistro(distroName).GetArch("x86_64")
	testenv.Must(t, err)
	imageType, err := arch.GetImageType(typeName)
	testenv.Must(t, err)
	manifest, warnings, err := imageType.Manifest(b, distro.ImageOptions{}, nil, nil)
	if err != nil || len(warnings) > 0 {
		t.Fatalf("%s: %v %v", typeName, err, warnings)
	}
	chains, err := manifest.GetPackageSetChains()
	testenv.Must(t, err)
	var packages []string
	for _, set := range chains["os"] {
		packages = append(packages, set.Include...)
	}
	return packages
}
