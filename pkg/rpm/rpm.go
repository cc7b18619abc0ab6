// Package rpm renders a layer as an RPM and the dnf repository that holds it.
package rpm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/rpmpack"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/pkg/layer"
)

// Package names the RPM that was written.
type Package struct {
	Name, Version, Release, Arch string
}

// Name is the RPM's name for a layer's.
func Name(layerName string) string { return "netlayer-" + layerName }

// Arch is the name that rpm and osbuild have for a layer's architecture.
func Arch(layerArch string) string {
	return map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[layerArch]
}

// FileName is the RPM's name inside the repository.
func (p Package) FileName() string {
	return fmt.Sprintf("%s-%s-%s.%s.rpm", p.Name, p.Version, p.Release, p.Arch)
}

// WriteRepo writes the layer's RPM and repodata/ into dir. built may be zero;
// if not, it is the build time and orders the releases of one version.
func WriteRepo(ctx context.Context, dir string, l *layer.Layer, built time.Time) (Package, error) {
	return WriteSignedRepo(ctx, dir, l, built, nil)
}

// WriteSignedRepo is [WriteRepo] with a key, unless that is nil. It signs the RPM and repodata/repomd.xml, and
// writes [PublicKeyFile].
func WriteSignedRepo(ctx context.Context, dir string, l *layer.Layer, built time.Time, key *Key) (Package, error) {
	if built.Unix() < 1 {
		built = time.Unix(1, 0)
	}
	p := identify(l, built)
	files := slices.DeleteFunc(l.Files(), belongsToBase)
	meta := metadata(p, built)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return p, err
	}
	out, err := os.Create(filepath.Join(dir, p.FileName()))
	if err != nil {
		return p, err
	}
	written := newDigester()
	header, err := writeArchive(ctx, io.MultiWriter(out, written), dir, meta, files, key)
	if err := errors.Join(err, out.Close()); err != nil {
		return p, fmt.Errorf("write %s: %w", p.FileName(), err)
	}
	if key == nil {
		// dnf needs no header range, and an unsigned repository keeps the bytes of earlier releases.
		return p, writeRepodata(dir, p, meta, files, written, nil)
	}
	if err := writeRepodata(dir, p, meta, files, written, &header); err != nil {
		return p, err
	}
	return p, key.signRepo(dir, built)
}

func identify(l *layer.Layer, built time.Time) Package {
	contents := sha256.New()
	for _, group := range l.Groups {
		fmt.Fprintln(contents, group.Digest())
	}
	return Package{
		Name: Name(l.Name),
		// A tilde sorts a pre-release first, as a hyphen does in semantic versions.
		Version: strings.Replace(cmp.Or(l.Version, "0.0.0"), "-", "~", 1),
		Release: fmt.Sprintf("%d.%x", built.Unix(), contents.Sum(nil)[:8]),
		Arch:    Arch(l.Arch),
	}
}

func metadata(p Package, built time.Time) rpmpack.RPMMetaData {
	// Every layer provides this and conflicts with it, so dnf refuses a second one by name.
	const anyLayer = "netlayer(layer)"
	// microshift-sriov-release-info requires this at MicroShift's version, which a provide with no version meets.
	const theirMultus = platform.MicroShiftMultus
	return rpmpack.RPMMetaData{
		Name:        p.Name,
		Version:     p.Version,
		Release:     p.Release,
		Arch:        p.Arch,
		Summary:     "Multus, CNI plugins and network definitions",
		Description: "Gives pods extra networks from the next boot on. Built by netlayer.",
		Licence:     "Apache-2.0",
		BuildHost:   "localhost",
		BuildTime:   built,
		Compressor:  "zstd",
		Provides: rpmpack.Relations{
			{Name: "microshift-networking-multus", Version: p.Version + "-" + p.Release, Sense: rpmpack.SenseEqual},
			{Name: anyLayer},
			{Name: theirMultus},
			{Name: p.Name, Version: p.Version + "-" + p.Release, Sense: rpmpack.SenseEqual},
		},
		Conflicts: rpmpack.Relations{{Name: theirMultus}, {Name: anyLayer}},
	}
}

// belongsToBase picks the directories of the filesystem package. It makes some of them
// read-only, and rpm refuses a second owner with another mode.
func belongsToBase(file layer.File) bool {
	return slices.Contains([]string{"/usr", "/usr/bin", "/usr/lib", "/usr/libexec", "/usr/share"}, file.Path)
}
