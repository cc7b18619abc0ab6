package dhcp

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/netlayer/netlayer/internal/node/cni"
)

const clientIDOption = "dhcp-client-identifier"

// deviceIDPaths tell devices apart. The firmware's do so even where a disk was cloned with its machine ID.
var deviceIDPaths = []string{
	"/etc/machine-id", "/sys/class/dmi/id/product_uuid", "/sys/firmware/devicetree/base/serial-number",
}

// providedOption is an entry of the plugin's provide list.
type providedOption struct {
	Option  string `json:"option"`
	Value   string `json:"value,omitempty"`
	FromArg string `json:"fromArg,omitempty"`
}

// providedClientID is the ID that the plugin would take from the list, if any.
func providedClientID(list []providedOption, cniArgs string) (id string) {
	for _, entry := range list {
		if code, _ := strconv.Atoi(entry.Option); entry.Option != clientIDOption &&
			code != int(dhcpv4.OptionClientIdentifier) {
			continue
		}
		if entry.Value != "" {
			id = entry.Value
		}
		for _, pair := range cni.ParseArgs(cniArgs) {
			if pair[0] == entry.FromArg {
				id = pair[1]
			}
		}
	}
	return id
}

// stableClientID is the same in each boot, unlike the plugin's own, which holds the sandbox's ID.
// Servers know pods by it, so a change to how it is made gives every pod in a fleet a new address.
func (l Lease) stableClientID() string {
	hash := sha256.New()
	for _, path := range deviceIDPaths {
		id, _ := os.ReadFile(path) // No device has all of them.
		fmt.Fprintf(hash, "%q", id)
	}
	fmt.Fprintf(hash, "%q%q%q%q", l.Pod, l.Pod.UID, l.Network, l.IfName)
	// A first byte of zero says that the rest is no hardware address.
	return fmt.Sprintf("\x00netlayer-%x", hash.Sum(nil)[:10])
}
