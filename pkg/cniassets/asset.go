// Package cniassets obtains, verifies and caches Multus, the CNI plugins,
// netlayer-node and the device plugin.
package cniassets

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/carried"
	"github.com/netlayer/netlayer/internal/device"
)

// Architectures lists the architectures that a layer can be built for.
func Architectures() []string { return device.Architectures() }

// Set is every binary of one layer, for one architecture.
type Set struct {
	// Arch is amd64 or arm64.
	Arch string
	// Go is the version of the compiler that built the modules.
	Go     string
	Multus Asset
	Node   Asset
	// Plugins starts with the reference plugins and whereabouts; the spec's own follow by name.
	Plugins []Asset
	// DevicePlugin is nil unless a pool of the spec has a resource.
	DevicePlugin *Asset
}

// Asset is the binaries of one project.
type Asset struct {
	Name     string
	Version  string
	Binaries []File
	Licenses []File

	// Source is what the spec asked for, or "default".
	Source string
	// Module is the path of the Go module that was built, if one was.
	Module string
	// Digest is that module's h1: sum, or the digest of the image that was read.
	Digest string
	// Go is the version of the compiler, if it is not the set's. That can be so for
	// netlayer's own programs, when the lock or the bundle is of another release.
	Go string
}

// Assets lists Multus, the plugins, netlayer-node and any device plugin, in that order.
func (s *Set) Assets() []Asset {
	assets := slices.Concat([]Asset{s.Multus}, s.Plugins, []Asset{s.Node})
	if s.DevicePlugin != nil {
		assets = append(assets, *s.DevicePlugin)
	}
	return assets
}

// File is a verified file, in the cache or inside a released netlayer. It is never written again.
type File struct {
	// Name is the name on the device. A licence's may hold directories.
	Name string `json:"name"`
	// Path is empty only in a released netlayer, so never in a program that imports this package.
	Path string `json:"-"`
	Size int64  `json:"size"`
	// SHA256 is the content's digest in hex.
	SHA256 string `json:"sha256"`

	// text is the content of a file that was made from carried ones.
	text string
}

// Open reads the content.
func (f File) Open() (io.ReadCloser, error) {
	switch {
	case f.Path != "":
		return os.Open(f.Path)
	case f.text != "":
		return io.NopCloser(strings.NewReader(f.text)), nil
	}
	if piece := carried.Find(f.SHA256); piece != nil {
		return piece.Open(), nil
	}
	return nil, fmt.Errorf("open %s: %w", f.Name, os.ErrNotExist)
}

// writer copies the content, until ctx is done.
func (f File) writer(ctx context.Context) func(io.Writer) error {
	return func(w io.Writer) error {
		content, err := f.Open()
		if err != nil {
			return err
		}
		defer content.Close()
		const step = 4 << 20
		for left := f.Size; left > 0 && err == nil; left -= step {
			if err = ctx.Err(); err == nil {
				_, err = io.CopyN(w, content, min(left, step))
			}
		}
		return err
	}
}
