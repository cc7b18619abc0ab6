package image

import (
	"errors"
	"slices"
	"testing"

	ggcr "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestSealedBase(t *testing.T) {
	f := newFixture(t)
	file := func(path, content string) ggcr.Layer { return tarLayer(map[string]string{path: content}) }
	system, uki := file("usr/bin/large", randomData("base")), file("boot/EFI/Linux/6.12.0.efi", randomData("uki"))
	for kind, test := range map[string]struct {
		base   ggcr.Image
		sealed bool
	}{
		"UKI on top":            {newBase("amd64", system, uki), true},
		"beneath a small layer": {newBase("amd64", system, uki, file("boot/note", "")), true},
		"squashed": {newBase("amd64", tarLayer(map[string]string{
			"bin":                       "",
			"boot/EFI/BOOT/BOOTX64.EFI": randomData("loader"),
			"boot/EFI/Linux/6.12.0.efi": randomData("uki"),
			"usr/bin/large":             randomData("base"),
		})), true},
		"labelled": {
			testenv.Value(mutate.Config(newBase("amd64"),
				ggcr.Config{Labels: map[string]string{"containers.bootc": "1", sealLabel: "ab"}})), true,
		},
		"UKI removed": {newBase("amd64", system, uki, file("boot/EFI/Linux/.wh.6.12.0.efi", "")), false},
		"a loader":    {newBase("amd64", system, file("boot/EFI/BOOT/BOOTX64.EFI", randomData("loader"))), false},
	} {
		_, err := f.try(Request{Base: f.push("base:1", test.base), Destination: f.name("site:1")})
		if errors.Is(err, errSealed) != test.sealed || !test.sealed && err != nil {
			t.Errorf("%s: got %v", kind, err)
		}
	}

	request := Request{Base: f.push("base:1", newBase("amd64", system)), Destination: f.name("site:1")}
	f.publish(request)
	f.takeFetched()
	if f.publish(request); slices.Contains(f.takeFetched(), testenv.Value(system.Digest()).String()) {
		t.Error("a second run looked into the base again")
	}
}
