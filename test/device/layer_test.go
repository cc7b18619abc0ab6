//go:build linux

package device

import (
	"slices"
	"testing"

	baked "github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestTheLayerOfAFleetIsThatOfTheDevicesSite(t *testing.T) {
	for description, want := range map[string][]string{
		`{"uplinks": [{"name": "plant", "vlans": [20]}]}`:                  {"default/default", "plant.20"},
		`{"uplinks": [{"name": "plant", "vlans": [20]}], "perSite": true}`: {"default/north", "plant.120"},
	} {
		b, dir := newFakeBootc(t, "")
		testenv.WriteFile(t, dir+baked.DescriptionPath, description)
		testenv.WriteFile(t, dir+baked.ObjectsPath,
			`{"items": [{"kind": "`+baked.KindNAD+`", "metadata": {"namespace": "default", "name": "default"}}]}`)
		own := nad("north", "{}")
		own.Kind = baked.KindNAD
		state := host.SiteState{Setup: &site.Setup{
			Objects: baked.ObjectList{Items: []baked.Object{own}},
			Uplinks: []baked.Uplink{{Name: "plant", VLANs: []int{120}}},
		}}
		testenv.Must(t, state.Save(dir))

		l := b.readLayer(t)
		var got []string
		for _, object := range l.nads {
			got = append(got, object.ID())
		}
		if got = append(got, l.links()...); !slices.Equal(got, want) {
			t.Errorf("%s gives %v", description, got)
		}
	}
}

func TestARemovalMayLeaveTheOwnersFiles(t *testing.T) {
	got := notTheOwners(`/etc/netlayer
/etc/netlayer/site.toml
/etc/netlayer/netlayer.conf
/etc/credstore/netlayer.site
/etc/flightctl/hooks.d/afterupdating/50-netlayer.yaml
/etc/greenboot/greenboot.conf
/run/netlayer
`)
	if want := "/etc/netlayer/netlayer.conf\n/run/netlayer\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestTheSuiteLeavesOutNetworksThatIsolationKeepsFromIt(t *testing.T) {
	shared, private := nad("shared", `{"type": "bridge"}`), nad("private", `{"type": "bridge"}`)
	private.Metadata.Namespace = "vault"
	l := layer{nads: []baked.Object{shared, private}}
	l.Policy = baked.Policy{NamespaceIsolation: true, GlobalNamespaces: []string{shared.Metadata.Namespace}}
	if networks := l.networks(); networks[0].untestable != "" || networks[1].untestable == "" {
		t.Errorf("got %+v", networks)
	}
}
