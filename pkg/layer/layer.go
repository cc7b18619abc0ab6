// Package layer is the model that every output renders: named groups of files
// for one platform and architecture.
package layer

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/fleet"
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
	// Files are sorted by path, and include every directory above them but the root.
	Files []File
}

// New assembles the layer for networks that have passed the check.
func New(s *spec.Spec, set *nad.Set, assets *cniassets.Set) (*Layer, error) {
	sites, err := renderSites(fleet.New(s, set))
	if err != nil {
		return nil, err
	}
	description, err := describe(s, assets, sites)
	if err != nil {
		return nil, err
	}
	node, err := nodeFiles(sites.widest.Describe(description), assets)
	if err != nil {
		return nil, err
	}
	networks, err := networkFiles(description, sites)
	if err != nil {
		return nil, err
	}
	l := &Layer{Name: s.Name, Version: s.Version, Arch: assets.Arch, Groups: []Group{
		{"multus", withDirs(assetFiles(assets.Multus))},
		{"plugins", withDirs(assetFiles(assets.Plugins...))},
		{"node", withDirs(node)},
		{"networks", nil},
	}}
	return l.With(networks...)
}

// With returns a layer that also holds the files, in its last group. They must be under /usr, and new to the layer.
func (l *Layer) With(files ...File) (*Layer, error) {
	if len(l.Groups) == 0 {
		return nil, errors.New("the layer has no group to hold the files")
	}
	grown := *l
	grown.Groups = slices.Clone(l.Groups)
	last := &grown.Groups[len(grown.Groups)-1]
	kept := slices.DeleteFunc(slices.Clone(last.Files), func(f File) bool { return f.Path == device.FilesPath })
	last.Files = append(kept, files...)
	last.Files = withDirs(append(last.Files, inventory(grown.Files())))
	if err := grown.validate(); err != nil {
		return nil, err
	}
	return &grown, nil
}

// inventory lists the layer's files and links, so that a later publish onto this image can remove them.
func inventory(files []File) File {
	paths := []string{device.FilesPath}
	for _, file := range files {
		if !file.Mode.IsDir() {
			paths = append(paths, file.Path)
		}
	}
	slices.Sort(paths)
	return NewFile(device.FilesPath, plainMode, []byte(strings.Join(paths, "\n")+"\n"))
}

// Files lists the files of all groups by path, each directory once.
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

// ImageVersion names an image of the layer, for bootc status to show. It follows from the content alone.
// base is any text that tells one base image from another.
func (l *Layer) ImageVersion(base string) string {
	hash := sha256.New()
	fmt.Fprintln(hash, base)
	for _, group := range l.Groups {
		fmt.Fprintln(hash, group.Digest())
	}
	build := fmt.Sprintf("%.6x", hash.Sum(nil))
	if l.Version == "" {
		return build
	}
	return l.Version + "+" + build
}
