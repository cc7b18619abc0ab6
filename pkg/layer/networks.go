package layer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/fleet"
	"github.com/netlayer/netlayer/layers"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/spec"
)

const modulesPath = "/usr/lib/modules-load.d/netlayer.conf"

// networkFiles are all the files that an edit to a NAD or a setting changes.
func networkFiles(description *device.Description, sites *sites) ([]File, error) {
	descriptionFile, err := jsonFile(device.DescriptionPath, *description)
	if err != nil {
		return nil, err
	}
	objectsFile, err := jsonFile(device.ObjectsPath, sites.defaults.Objects)
	if err != nil {
		return nil, err
	}
	configFile, err := cniConfigFile(description)
	if err != nil {
		return nil, err
	}
	files, err := sites.files()
	if err != nil {
		return nil, err
	}
	files = append(append(files, zoneFiles(sites.Template)...), descriptionFile, objectsFile, configFile)
	files = append(files, kargsFiles(description.KernelArgs)...)
	if modules := kernelModules(sites.widest.Describe(description)); len(modules) > 0 {
		files = append(files, NewFile(modulesPath, plainMode, []byte(strings.Join(modules, "\n")+"\n")))
	}
	return files, nil
}

func describe(s *spec.Spec, assets *cniassets.Set, sites *sites) (*device.Description, error) {
	kernelArgs, err := s.KernelArgs(assets.Arch)
	if err != nil {
		return nil, err
	}
	description := &device.Description{
		Format:          device.DescriptionFormat,
		Name:            s.Name,
		Version:         s.Version,
		Platform:        s.Platform,
		Runtime:         platform.Runtime(s.Runtime),
		IgnoreK8sAPI:    s.Multus.IgnoreK8sAPI,
		RemoveLeftovers: s.Multus.RemoveLeftovers,
		Whereabouts:     cniconf.RunsWhereabouts(s.Plugins, s.Assets),
		Policy:          fleet.Policy(s),
		PerSite:         sites.PerSite(),
		KernelArgs:      kernelArgs,
		Host:            device.Host{BridgeMappings: s.OVN.BridgeMappings, Protected: device.Interfaces(s.Protected)},
	}
	for _, asset := range assets.Assets() {
		description.Components = append(description.Components, device.Component{
			Name: asset.Name, Version: asset.Version, Binaries: binaryNames(asset),
		})
	}
	return sites.defaults.Describe(description), nil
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
	slices.Sort(modules)
	return slices.Compact(modules)
}

func jsonFile[T device.Description | device.ObjectList | site.Template | cniConfig](
	name string, value T,
) (File, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return File{}, fmt.Errorf("encode %s: %w", name, err)
	}
	return NewFile(name, plainMode, append(data, '\n')), nil
}
