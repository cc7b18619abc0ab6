package findsite

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device/site"
)

var serialPaths = []string{
	"/sys/class/dmi/id/product_serial", "/sys/class/dmi/id/board_serial", "/sys/class/dmi/id/chassis_serial",
	"/sys/firmware/devicetree/base/serial-number",
}

// Identify reads what the device knows of itself. The MACs seen earlier in this boot still count, since a pod may
// have taken their interfaces.
func Identify(root string, earlier site.Identity) (site.Identity, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return earlier, err
	}
	links, err := netlinksafe.LinkList()
	if err != nil {
		return earlier, err
	}
	macs := slices.Concat(earlier.MACs, permanentMACs(links))
	return site.Identity{
		Hostname: hostname, Serials: serials(root), MACs: slices.Compact(slices.Sorted(slices.Values(macs))),
	}, nil
}

func serials(root string) (found []string) {
	for _, path := range serialPaths {
		text, _ := os.ReadFile(filepath.Join(root, path)) // A machine has DMI or a device tree, if either.
		if serial := strings.Trim(string(text), " \t\r\n\x00"); serial != "" && !slices.Contains(found, serial) {
			found = append(found, serial)
		}
	}
	return found
}

// permanentMACs leaves out bridges, VLANs and the like, whose MACs are borrowed or random.
func permanentMACs(links []netlink.Link) (macs []string) {
	for _, link := range links {
		attrs := link.Attrs()
		mac := attrs.PermHWAddr
		if len(mac) == 0 {
			mac = attrs.HardwareAddr
		}
		if (link.Type() == "device" || link.Type() == "dsa") && attrs.EncapType == "ether" && len(mac) > 0 {
			macs = append(macs, mac.String())
		}
	}
	return macs
}
