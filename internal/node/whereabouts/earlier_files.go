package whereabouts

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containernetworking/cni/pkg/invoke"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/host"
)

// flatFile holds an earlier install's defaults for every network. The zero value is none.
type flatFile struct {
	settings
	path string
	keys map[string]json.RawMessage
}

// findFlatFile looks where whereabouts does, on the device under root. named is a network's configuration_path.
func findFlatFile(root, named string) (flatFile, error) {
	const name = "/cni/net.d/whereabouts.d/whereabouts.conf"
	for _, path := range []string{named, "/etc/kubernetes" + name, "/etc" + name, "/host/etc" + name} {
		// A power cut can leave the file blank, and no DaemonSet may be there to write it again.
		text, err := os.ReadFile(filepath.Join(root, path))
		if err != nil || len(bytes.Trim(text, "\x00 \n")) == 0 {
			continue
		}
		flat := flatFile{path: path}
		if err := cmp.Or(json.Unmarshal(text, &flat.settings), json.Unmarshal(text, &flat.keys)); err != nil {
			return flatFile{}, fmt.Errorf("cannot read an earlier whereabouts' %s; mend or delete it: %w", path, err)
		}
		return flat, nil
	}
	return flatFile{}, nil
}

// SharedSettings returns an earlier install's flat file on the device under root, and its keys that decide which
// addresses pods get. A node that lacks the file goes without them.
func SharedSettings(root string) (path string, keys []string, err error) {
	flat, err := findFlatFile(root, "")
	for key := range flat.keys {
		if slices.ContainsFunc([]string{"network_name", "range", "range_start", "range_end", "ipRanges", "exclude"},
			func(deciding string) bool { return strings.EqualFold(key, deciding) }) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return flat.path, keys, err
}

// hasEarlierInstall reports whether the node has the two files with which whereabouts runs unwrapped.
func (c config) hasEarlierInstall() bool {
	return c.flat.path != "" && host.Exists(cmp.Or(c.own.Kubernetes.Kubeconfig, c.flat.Kubernetes.Kubeconfig))
}

// earlierBinary prefers the earlier install's own, which fits its CRDs however old they are.
func earlierBinary(cniPath string) string {
	dirs := slices.DeleteFunc(filepath.SplitList(cniPath), func(dir string) bool {
		return filepath.Clean(dir) == device.IPAMDir || filepath.Clean(dir) == device.BinDir
	})
	path, _ := invoke.FindInPath(cniconf.Whereabouts, dirs) // It is empty if there is none.
	return cmp.Or(path, bakedBinary)
}
