package whereabouts

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// config is what whereabouts reads of the config that its parent, such as bridge, passes on whole.
type config struct {
	CNIVersion string                     `json:"cniVersion,omitempty"`
	Name       string                     `json:"name"`
	IPAM       map[string]json.RawMessage `json:"ipam"`

	// own is the network's settings, and flat an earlier install's defaults for them.
	own  settings
	flat flatFile
}

// settings are the keys of an ipam, or of a flat file, that the wrapper acts on.
type settings struct {
	ConfigurationPath string `json:"configuration_path"`
	Kubernetes        struct {
		Kubeconfig string `json:"kubeconfig"`
	} `json:"kubernetes"`
	NodeSliceSize string `json:"node_slice_size"`
	Datastore     string `json:"datastore"`
	EtcdHost      string `json:"etcd_host"`

	cniconf.Range
	IPRanges    []cniconf.Range
	NetworkName string `json:"network_name"`
	Overlapping *bool  `json:"enable_overlapping_ranges"`
}

func readConfig(text []byte) (c config, err error) {
	var known struct{ IPAM settings }
	if err := cmp.Or(json.Unmarshal(text, &c), json.Unmarshal(text, &known)); err != nil {
		return c, fmt.Errorf("read the config: %w", err)
	}
	if c.IPAM == nil {
		return c, errors.New("whereabouts is an IPAM plugin: name it in the ipam of another plugin")
	}
	c.own = known.IPAM
	c.flat, err = findFlatFile("/", c.own.ConfigurationPath)
	return c, err
}

// forBaked replaces the credentials. An earlier install's flat file stays in force, since its network_name, ranges and
// exclusions decide the pool and the addresses on the nodes that still run that install.
func (c config) forBaked() ([]byte, error) {
	if cmp.Or(c.own.NodeSliceSize, c.flat.NodeSliceSize) != "" {
		return nil, errors.New("node_slice_size needs a controller that netlayer does not run; remove the key, " +
			"or bring your own whereabouts under [assets]")
	}
	if cmp.Or(c.own.EtcdHost, c.flat.EtcdHost) != "" && cmp.Or(c.own.Datastore, c.flat.Datastore) != "kubernetes" {
		return nil, errors.New("this whereabouts cannot see the addresses that were given out through etcd_host; " +
			"end the network's pods, and then remove the key")
	}
	set(c.IPAM, "kubernetes", map[string]string{"kubeconfig": kubeconfigPath})
	set(c.IPAM, "configuration_path", cmp.Or(c.flat.path, flatPath))
	return json.Marshal(c)
}

// set replaces a key in any spelling, as Go's JSON takes them all.
func set[T any](object map[string]json.RawMessage, key string, value T) {
	maps.DeleteFunc(object, func(have string, _ json.RawMessage) bool { return strings.EqualFold(have, key) })
	object[key], _ = json.Marshal(value) // It is made of strings.
}
