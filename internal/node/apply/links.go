package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/sriov"
	"github.com/netlayer/netlayer/internal/node/uplink"
)

// hasLinks reports whether the image has uplinks or bridges that must follow the values.
func (m *machine) hasLinks() bool {
	return len(m.image.Template.Uplinks) > 0 || uplink.Installed(m.root)
}

// warnOfReboot names what the links cannot follow while the node runs.
func (m *machine) warnOfReboot(ctx context.Context, current, next *host.SiteState) {
	if !m.hasLinks() || next.Generation == current.Generation {
		return
	}
	var needed []string
	description, err := device.ReadDescription(m.path(device.DescriptionPath))
	if err == nil {
		layer := func(state *host.SiteState) *host.Layer {
			return &host.Layer{
				Description: state.Setup.Describe(description), Root: m.root,
				NADs: slices.DeleteFunc(slices.Clone(state.Setup.Objects.Items), func(o device.Object) bool {
					return o.Kind != device.KindNAD
				}),
			}
		}
		needed, err = uplink.RebootNeeded(ctx, layer(current), layer(next))
		needed = append(needed, sriov.RebootNeeded(m.root, layer(next).Host)...)
	}
	if err != nil {
		fmt.Fprintln(m.stderr, "warning: cannot tell whether this needs a reboot:", err)
	}
	for _, what := range needed {
		fmt.Fprintln(m.stderr, "warning: this needs a reboot:", what)
	}
}
