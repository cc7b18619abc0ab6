package layer

import (
	"path"

	"github.com/netlayer/netlayer/internal/device"
)

type cniConfig struct {
	CNIVersion   string       `json:"cniVersion"`
	CNIVersions  []string     `json:"cniVersions"`
	Name         string       `json:"name"`
	DisableCheck bool         `json:"disableCheck"`
	Plugins      []shimConfig `json:"plugins"`
}

type shimConfig struct {
	Type         string `json:"type"`
	Platform     string `json:"platform"`
	IgnoreK8sAPI bool   `json:"ignoreK8sAPI,omitempty"`
	PerSite      bool   `json:"perSite,omitempty"`
	device.Policy
	Capabilities map[string]bool `json:"capabilities"`
}

// cniConfigFile is the one config that the runtime reads.
func cniConfigFile(d *device.Description) (File, error) {
	return jsonFile(path.Join(device.ConfDir, device.ConfName), cniConfig{
		CNIVersion:  "1.0.0",
		CNIVersions: []string{"1.0.0", "1.1.0"},
		Name:        device.NetworkName,
		// CRI-O runs CHECK after each ADD, which fails on an old primary.
		DisableCheck: true,
		Plugins: []shimConfig{{
			Type:         device.ShimName,
			Platform:     d.Platform,
			IgnoreK8sAPI: d.IgnoreK8sAPI,
			PerSite:      d.PerSite,
			Policy:       d.Policy,
			// The primary is unknown until a call, so ask for all that a runtime can give.
			Capabilities: map[string]bool{
				"portMappings": true, "bandwidth": true, "dns": true, "ipRanges": true, "cgroupPath": true,
				"io.kubernetes.cri.pod-annotations": true,
			},
		}},
	})
}
