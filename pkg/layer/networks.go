package layer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/layers"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/spec"
)

const modulesPath = "/usr/lib/modules-load.d/netlayer.conf"

// network is a NAD with its config read.
type network struct {
	nad.Network
	config cniconf.Config
}

// readNetworks sorts them, so that moving a NAD between files changes nothing on a device.
func readNetworks(nads []nad.Network) []network {
	networks := make([]network, len(nads))
	for i, n := range nads {
		networks[i].Network = n
		networks[i].config, _ = cniconf.Parse(n.Config) // A NAD with no config has no plugins.
	}
	slices.SortFunc(networks, func(a, b network) int { return cmp.Compare(a.ID(), b.ID()) })
	return networks
}

// networkFiles are all the files that an edit to a NAD or a setting changes.
func networkFiles(description *device.Description, list device.ObjectList) ([]File, error) {
	descriptionFile, err := jsonFile(device.DescriptionPath, *description)
	if err != nil {
		return nil, err
	}
	objectsFile, err := jsonFile(device.ObjectsPath, list)
	if err != nil {
		return nil, err
	}
	configFile, err := cniConfigFile(description)
	if err != nil {
		return nil, err
	}
	files := append(hostFiles(description.Host), descriptionFile, objectsFile, configFile)
	if modules := kernelModules(description); len(modules) > 0 {
		files = append(files, NewFile(modulesPath, plainMode, []byte(strings.Join(modules, "\n")+"\n")))
	}
	return files, nil
}

func describe(s *spec.Spec, networks []network, assets *cniassets.Set) *device.Description {
	description := &device.Description{
		Format:          device.DescriptionFormat,
		Name:            s.Name,
		Version:         s.Version,
		Platform:        s.Platform,
		Runtime:         platform.Runtime(s.Runtime),
		IgnoreK8sAPI:    s.Multus.IgnoreK8sAPI,
		RemoveLeftovers: s.Multus.RemoveLeftovers,
		Networks:        []device.Network{},
		Host:            describeHost(s, networks),
	}
	for _, asset := range assets.Assets() {
		description.Components = append(description.Components, device.Component{
			Name: asset.Name, Version: asset.Version, Binaries: binaryNames(asset),
		})
	}
	for _, n := range networks {
		description.Networks = append(description.Networks, device.Network{
			Namespace: n.Namespace, Name: n.Name, Required: n.Required, Plugins: n.Plugins, Modules: n.config.Modules(),
		})
	}
	return description
}

func objects(namespaces []nad.Object, networks []network) device.ObjectList {
	list := device.ObjectList{APIVersion: "v1", Kind: "List", Items: []device.Object{}}
	for _, namespace := range slices.SortedStableFunc(slices.Values(namespaces), func(a, b nad.Object) int {
		return cmp.Compare(a.Name, b.Name)
	}) {
		list.Items = append(list.Items, device.Object{
			APIVersion: "v1",
			Kind:       device.KindNamespace,
			Metadata: device.Metadata{
				Name: namespace.Name, Labels: namespace.Labels, Annotations: namespace.Annotations,
			},
		})
	}
	for _, n := range networks {
		list.Items = append(list.Items, device.Object{
			APIVersion: device.NADAPIVersion,
			Kind:       device.KindNAD,
			Metadata: device.Metadata{
				Name: n.Name, Namespace: n.Namespace, Labels: n.Labels, Annotations: n.Annotations,
			},
			Spec: device.NADSpec{Config: n.Config},
		})
	}
	return list
}

func kernelModules(description *device.Description) []string {
	var modules []string
	for _, feature := range layers.UsedBy(description) {
		if feature.Modules != nil {
			modules = append(modules, feature.Modules(description)...)
		}
	}
	for _, n := range description.Networks {
		modules = append(modules, n.Modules...)
	}
	return sortedSet(modules)
}

func jsonFile[T device.Description | device.ObjectList | cniConfig](name string, value T) (File, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return File{}, fmt.Errorf("encode %s: %w", name, err)
	}
	return NewFile(name, plainMode, append(data, '\n')), nil
}
