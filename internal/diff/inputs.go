package diff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/netlayer/netlayer/internal/findspec"
	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Options say how to read the two sides.
type Options struct {
	// Arch defaults to an image's, and else to this machine's.
	Arch string
	// Load loads a spec, and shows its findings.
	Load     func(path string) (*project.Project, error)
	Images   *image.Client
	Progress io.Writer
}

// Between compares two specs or images by their names.
func Between(ctx context.Context, before, after string, options Options) (*Report, error) {
	names := []string{before, after}
	var sides [2]*Snapshot
	// Images go first: they are quick to read, and decide the architecture for a spec.
	for i, name := range names {
		if specPath(name) != "" {
			continue
		}
		img, err := options.Images.Open(ctx, image.Source{Name: name, Arch: options.Arch})
		if err != nil {
			return nil, err
		}
		options.Arch = img.Arch()
		if sides[i], err = fromImage(ctx, img); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	for i, name := range names {
		if sides[i] == nil {
			var err error
			if sides[i], err = fromSpec(ctx, specPath(name), options); err != nil {
				return nil, err
			}
		}
	}
	return Compare(sides[0], sides[1])
}

// specPath returns the spec that an argument names, or "" if it names an image.
func specPath(name string) string {
	switch info, err := os.Stat(name); {
	case image.HasTransport(name):
		return ""
	case err == nil && info.IsDir():
		return filepath.Join(fsutil.CleanPath(name), spec.DefaultFile)
	// A mistyped path must not be taken to a registry.
	case err == nil || findspec.IsName(name) || filepath.IsAbs(name) || name == "" || name[0] == '.':
		return fsutil.CleanPath(name)
	}
	return ""
}

func fromSpec(ctx context.Context, path string, options Options) (*Snapshot, error) {
	arch, err := inputs.ParseArch(options.Arch)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; name a spec, a directory with a %s, or an image",
			path, spec.DefaultFile)
	}
	if filepath.Ext(path) == ".tar" {
		return nil, report.Usagef("an image in a file needs its transport, as in oci-archive:%s", path)
	}
	p, err := options.Load(path)
	if err != nil {
		return nil, err
	}
	// The registry flags are for the images that are compared. Assets are read with the user's usual settings.
	assetImages, err := image.NewClient(image.Options{})
	if err != nil {
		return nil, err
	}
	defer assetImages.Close()
	l, err := p.Layer(ctx, project.LayerOptions{Arch: arch, Images: assetImages, Progress: options.Progress})
	if err != nil {
		return nil, err
	}
	base := p.Spec().Base
	if pin := inputs.BaseDigest(p.Spec(), p.Lock()); pin != "" && !strings.HasSuffix(base, pin) {
		base += "@" + pin
	}
	return fromLayer(ctx, options.Images, l, base)
}
