// Package layer is the model that every output renders: named groups of files
// for one platform and architecture.
package layer

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Layer is built once and never edited.
type Layer struct {
	Name string
	// Version is empty if the spec has none.
	Version string
	// Arch is amd64 or arm64.
	Arch string
	// Groups go from rarely changed to often changed: multus, plugins, node, networks.
	Groups []Group
}

// Group becomes one image layer.
type Group struct {
	Name string
	// Files are sorted by path, and include every folder above them but the root.
	Files []File
}

// New assembles the layer for networks that have passed the check.
func New(s *spec.Spec, set *nad.Set, assets *cniassets.Set) (*Layer, error) {
	multus, plugins := assetFiles(assets.Multus), assetFiles(assets.Plugins...)
	node, err := nodeFiles(s, assets)
	if err != nil {
		return nil, err
	}
	networks, err := networkFiles(s, set, assets)
	if err != nil {
		return nil, err
	}
	networks = append(networks, inventory(slices.Concat(multus, plugins, node, networks)))
	l := &Layer{Name: s.Name, Version: s.Version, Arch: assets.Arch, Groups: []Group{
		{"multus", withFolders(multus)},
		{"plugins", withFolders(plugins)},
		{"node", withFolders(node)},
		{"networks", withFolders(networks)},
	}}
	if err := l.validate(); err != nil {
		return nil, err
	}
	return l, nil
}

// inventory lists the layer's files and links, so that a later publish onto this image can remove them.
func inventory(files []File) File {
	paths := []string{device.FilesPath}
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	return dataFile(device.FilesPath, plainMode, []byte(strings.Join(paths, "\n")+"\n"))
}

// Files lists the files of all groups by path, each folder once.
func (l *Layer) Files() []File {
	var files []File
	for _, group := range l.Groups {
		files = append(files, group.Files...)
	}
	return sortFiles(files)
}

// Digest identifies the group's paths, modes and contents, in hex.
func (g Group) Digest() string {
	hash := sha256.New()
	for _, file := range g.Files {
		fmt.Fprintf(hash, "%q %o %q %s\n", file.Path, uint32(file.Mode), file.Link, file.SHA256)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
