package layer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/spec"
)

const modulesPath = "/usr/lib/modules-load.d/netlayer.conf"

// networkFiles are all the files that an edit to a NAD or a setting changes.
func networkFiles(s *spec.Spec, set *nad.Set, assets *cniassets.Set) ([]File, error) {
	// Sorted, so that moving a NAD between files changes nothing on a device.
	networks := slices.SortedFunc(slices.Values(set.Networks), func(a, b nad.Network) int { return cmp.Compare(a.ID(), b.ID()) })
	description := describe(s, networks, assets)

	descriptionFile, err := jsonFile(device.DescriptionPath, description)
	if err != nil {
		return nil, err
	}
	objectsFile, err := jsonFile(device.ObjectsPath, objects(set.Namespaces, networks))
	if err != nil {
		return nil, err
	}
	configFile, err := cniConfigFile(s)
	if err != nil {
		return nil, err
	}
	files := append(hostFiles(description.Host), descriptionFile, objectsFile, configFile)
	if modules := kernelModules(description); len(modules) > 0 {
		files = append(files, dataFile(modulesPath, plainMode, []byte(strings.Join(modules, "\n")+"\n")))
	}
	return files, nil
}

func describe(s *spec.Spec, networks []nad.Network, assets *cniassets.Set) device.Description {
	description := device.Description{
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
		description.Components = append(description.Components, device.Component{Name: asset.Name, Version: asset.Version, Binaries: binaryNames(asset)})
	}
	for _, n := range networks {
		description.Networks = append(description.Networks, device.Network{
			Namespace: n.Namespace, Name: n.Name, Required: n.Required, Plugins: n.Plugins, Modules: check.KernelModules(n),
		})
	}
	return description
}

func objects(namespaces []nad.Object, networks []nad.Network) device.ObjectList {
	list := device.ObjectList{APIVersion: "v1", Kind: "List", Items: []device.Object{}}
	for _, namespace := range slices.SortedStableFunc(slices.Values(namespaces), func(a, b nad.Object) int { return cmp.Compare(a.Name, b.Name) }) {
		list.Items = append(list.Items, device.Object{
			APIVersion: "v1",
			Kind:       device.KindNamespace,
			Metadata:   device.Metadata{Name: namespace.Name, Labels: namespace.Labels, Annotations: namespace.Annotations},
		})
	}
	for _, n := range networks {
		list.Items = append(list.Items, device.Object{
			APIVersion: device.NADAPIVersion,
			Kind:       device.KindNAD,
			Metadata:   device.Metadata{Name: n.Name, Namespace: n.Namespace, Labels: n.Labels, Annotations: n.Annotations},
			Spec:       device.NADSpec{Config: n.Config},
		})
	}
	return list
}

func kernelModules(description device.Description) []string {
	modules := hostModules(description.Host)
	for _, n := range description.Networks {
		modules = append(modules, n.Modules...)
	}
	slices.Sort(modules)
	return slices.Compact(modules)
}

func jsonFile[T device.Description | device.ObjectList | cniConfig](name string, value T) (File, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return File{}, fmt.Errorf("encode %s: %w", name, err)
	}
	return dataFile(name, plainMode, append(data, '\n')), nil
}
