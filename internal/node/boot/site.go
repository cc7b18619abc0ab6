package boot

import (
	"path/filepath"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// siteRecord tells what the images have changed from what an apply has, which must never fail the health check.
type siteRecord struct {
	// Setups are those of the site's present values.
	Setups []setup `json:"setups,omitempty"`
	// Left are those of earlier images that were in the way when the site was settled.
	Left []setup `json:"left,omitempty"`
}

// loadWithoutSite reads no site's state, as any that is there this early is the earlier image's.
func loadWithoutSite(root string) (*host.Layer, error) {
	if description, err := device.ReadDescription(filepath.Join(root, device.DescriptionPath)); err == nil &&
		description.PerSite {
		return &host.Layer{Description: description, Root: root}, nil
	}
	return host.LoadLayer(root)
}

// RecordSite notes what the site of the layer under root sets up, for an image that follows by a soft reboot.
// It is called when the site is settled, and after each change. The setups of the earlier values are dropped,
// since uplink.Converge takes them back.
func RecordSite(root string) error {
	layer, err := host.LoadLayer(root)
	if err != nil {
		return err
	}
	r, _ := read(layer) // There is none if the layer was installed in this boot.
	wanted := setupsOf(layer)
	if r.Site == nil {
		r.Site = &siteRecord{Left: slices.Clone(r.Setups)}
	}
	r.Setups = slices.DeleteFunc(r.Setups, func(s setup) bool { return slices.Contains(r.Site.Setups, s) })
	r.Site.Left = slices.DeleteFunc(r.Site.Left, func(s setup) bool { return !s.hinders(wanted) })
	r.Site.Setups = wanted
	r.add(wanted...)
	return r.write(layer)
}
