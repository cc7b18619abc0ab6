package nadsync_test

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
)

func TestTheDefaultRouteAnnotationCountsUnlessItIsTheSitesOwn(t *testing.T) {
	for _, c := range []struct {
		baked, live, origin string
		matches             bool
	}{
		{"never", "never", "image", true},
		{"never", "", "image", false},
		{"", "never", "image", false},
		{"never", "", "adopted", false},
		{"", "never", "adopted", true},
	} {
		var baked device.Object
		baked.Metadata.Annotations = map[string]string{device.DefaultRouteAnnotation: c.baked}
		var live kube.NAD
		live.Metadata.Metadata = device.Metadata{
			Namespace: "shop", Name: "lan", Labels: map[string]string{"netlayer.github.io/origin": c.origin},
			Annotations: map[string]string{device.DefaultRouteAnnotation: c.live, kube.NetworkKey: "shop/lan"},
		}
		if nadsync.Matches(baked, live) != c.matches {
			t.Errorf("%+v does not hold", c)
		}
	}
}
