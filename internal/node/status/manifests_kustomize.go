package status

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/internal/node/host"
)

// readKustomizePaths follows MicroShift, which deletes what it finds in a directory named delete.
func readKustomizePaths(layer *host.Layer) []manifestObject {
	var found []manifestObject
	for _, pattern := range kustomizePaths(layer) {
		found = append(found, readKustomizations(layer, pattern)...)
		deleting := path.Join(pattern, "delete")
		if dir, last := path.Split(pattern); last == "*" {
			deleting = path.Join(dir, "delete", last)
		}
		for _, object := range readKustomizations(layer, deleting) {
			object.Deleted = true
			found = append(found, object)
		}
	}
	return found
}

func kustomizePaths(layer *host.Layer) []string {
	var config struct {
		Manifests struct {
			KustomizePaths []string `yaml:"kustomizePaths"`
		}
	}
	for _, file := range layer.PlatformConfigs() {
		data, _ := os.ReadFile(layer.Path(file))
		_ = yaml.Unmarshal(data, &config) // MicroShift does not start on a file that is wrong.
	}
	// An empty list turns manifests off.
	if paths := config.Manifests.KustomizePaths; paths != nil {
		return paths
	}
	return layer.Platform.Manifests.Kustomizations
}

func readKustomizations(layer *host.Layer, pattern string) []manifestObject {
	var found []manifestObject
	matches, _ := filepath.Glob(layer.Path(pattern))
	for _, match := range matches {
		if dir, err := filepath.Rel(layer.Root, match); err == nil {
			found = append(found, readKustomization(layer, "/"+dir, nil)...)
		}
	}
	return found
}

// readKustomization follows what decides an object's name, short of patches.
// kustomize itself is too large for the node.
func readKustomization(layer *host.Layer, dir string, parents []string) []manifestObject {
	names := []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
	i := slices.IndexFunc(names, func(name string) bool { return layer.Has(path.Join(dir, name)) })
	if i < 0 || slices.Contains(parents, dir) {
		return nil
	}
	var kustomization struct {
		Resources, Bases, Components []string
		Namespace                    string
		Prefix                       string `yaml:"namePrefix"`
		Suffix                       string `yaml:"nameSuffix"`
	}
	data, _ := os.ReadFile(layer.Path(dir, names[i]))
	if yaml.Unmarshal(data, &kustomization) != nil {
		return nil
	}
	var found []manifestObject
	for _, resource := range slices.Concat(kustomization.Resources, kustomization.Bases, kustomization.Components) {
		if !path.IsAbs(resource) {
			resource = path.Join(dir, resource)
		}
		// It is a file or a directory, and the other reading finds nothing.
		for _, object := range append(readManifest(layer, resource),
			readKustomization(layer, resource, append(parents, dir))...) {
			object.Namespace = cmp.Or(kustomization.Namespace, object.Namespace)
			object.Name = kustomization.Prefix + object.Name + kustomization.Suffix
			found = append(found, object)
		}
	}
	return found
}
