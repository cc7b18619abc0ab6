package layer

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/fleet"
)

// sites is a fleet with what its devices get.
type sites struct {
	*fleet.Fleet
	// defaults is the setup of a device with no row, which without values is that of every device.
	defaults *site.Setup
	// widest has the networks, uplinks and pools of all setups, to tell which units and modules any device needs.
	widest *site.Setup
}

func renderSites(f *fleet.Fleet) (*sites, error) {
	defaults, err := f.Template.Render(f.Template.Defaults)
	if err != nil {
		return nil, err
	}
	widest := &site.Setup{
		Networks: slices.Clone(defaults.Networks), Uplinks: slices.Clone(defaults.Uplinks),
		Pools: slices.Clone(defaults.Pools),
	}
	if f.Table != nil {
		for _, s := range f.Table.Sites {
			setup, err := f.Template.Render(f.Template.ValuesOf(s))
			if err != nil {
				return nil, fmt.Errorf("site %q: %w", s.Name, err)
			}
			widest.Networks = append(widest.Networks, setup.Networks...)
			widest.Uplinks = append(widest.Uplinks, setup.Uplinks...)
			widest.Pools = append(widest.Pools, setup.Pools...)
		}
	}
	// A site file may choose vfio-pci too, and nothing loads that on demand.
	if slices.ContainsFunc(f.Template.Slots(), func(s *site.Slot) bool {
		return slices.Contains(s.Choices, device.VFIODriver)
	}) {
		widest.Pools = append(widest.Pools, device.Pool{VFIO: true})
	}
	return &sites{f, defaults, widest}, nil
}

// files are those from which a device works out its own setup.
func (s *sites) files() ([]File, error) {
	if !s.PerSite() {
		return nil, nil
	}
	template, err := jsonFile(device.TemplatePath, *s.Template)
	if err != nil || !s.BakesTable() {
		return []File{template}, err
	}
	table, err := json.Marshal(s.Table)
	return []File{template, NewFile(device.TablePath, plainMode, append(table, '\n'))}, err
}
