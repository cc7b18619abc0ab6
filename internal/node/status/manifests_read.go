package status

import (
	"bytes"
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// Some platforms apply a directory of manifests at each start, over what sync wrote.
// A file that cannot be read is skipped, as the platform cannot apply it either.

const crdName = "network-attachment-definitions.k8s.cni.cncf.io"

// manifestObject is a NAD, or the CRD of NADs, in a file of the device.
type manifestObject struct {
	File            string
	Namespace, Name string
	IsCRD           bool
	// Deleted says that the platform deletes the object instead of applying it.
	Deleted bool
}

// ID is a NAD's namespace/name.
func (o manifestObject) ID() string {
	return cmp.Or(o.Namespace, device.DefaultNamespace) + "/" + o.Name
}

// findManifestObjects lists what the platform's manifests hold.
func findManifestObjects(layer *host.Layer) []manifestObject {
	if dir := layer.Platform.Manifests.Dir; dir != "" {
		return readManifestDir(layer, dir, true)
	}
	return readKustomizePaths(layer)
}

// readManifestDir reads a directory as k3s's deploy controller does,
// which follows a link to a directory but none within that.
func readManifestDir(layer *host.Layer, dir string, followLinks bool) []manifestObject {
	var found []manifestObject
	entries, _ := os.ReadDir(layer.Path(dir))
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		switch info, err := os.Stat(layer.Path(file)); {
		case err != nil:
		case entry.IsDir() || info.IsDir() && followLinks:
			found = append(found, readManifestDir(layer, file, followLinks && entry.IsDir())...)
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file))) &&
			entry.Name()[0] != '.' && !layer.Has(file+".skip"):
			found = append(found, readManifest(layer, file)...)
		}
	}
	return found
}

type manifestDocument struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Items    []manifestDocument
}

func readManifest(layer *host.Layer, file string) []manifestObject {
	data, _ := os.ReadFile(layer.Path(file))
	// Most files are an operator's, and large.
	if !bytes.Contains(data, []byte(device.KindNAD)) && !bytes.Contains(data, []byte(crdName)) {
		return nil
	}
	var found []manifestObject
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var next manifestDocument
		if decoder.Decode(&next) != nil {
			return found
		}
		for _, item := range append(next.Items, next) {
			isCRD := item.Kind == "CustomResourceDefinition" && item.Metadata.Name == crdName
			if isCRD || item.Kind == device.KindNAD {
				found = append(found, manifestObject{
					File: file, Namespace: item.Metadata.Namespace, Name: item.Metadata.Name, IsCRD: isCRD,
				})
			}
		}
	}
}
