package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"
)

const (
	// ukiPattern is where bootc looks for a unified kernel image. No label marks one.
	ukiPattern = "/boot/EFI/Linux/*.efi"
	// sealLabel is what composefs's own tools put on an image that they seal.
	sealLabel = "containers.composefs.fsverity"
)

// errSealed is the error for a base to which no file can be added.
var errSealed = errors.New("a sealed image holds the digest of all its files, so a device would refuse it with " +
	"one more layer; " +
	"name the image as it was before it was sealed, and seal the result")

func (img *Image) refuseSealed(ctx context.Context) error {
	if _, sealed := img.config.Config.Labels[sealLabel]; sealed {
		return fmt.Errorf("%s has the label %s: %w", img.name, sealLabel, errSealed)
	}
	// A UKI holds a kernel, and is added last.
	layers := img.foreignLayers()
	top := len(layers) - 1
	for top >= 0 && layers[top].Size <= smallLayer {
		top--
	}
	if top < 0 {
		return nil
	}
	cache, key := img.client.cache, digest.FromString("no UKI in "+layers[top].diffID.String()).Encoded()
	if cache.marked(key) {
		return nil
	}
	uki, err := img.findUKI(ctx, layers[top:top+1])
	if err != nil {
		return err
	}
	if uki == "" {
		cache.mark(key)
		return nil
	}
	// A small layer above may have removed it.
	if top+1 < len(layers) {
		if uki, err = img.findUKI(ctx, layers[top:]); uki == "" {
			return err
		}
	}
	return fmt.Errorf("%s is sealed by the UKI %q: %w", img.name, uki, errSealed)
}

// findUKI reads only the start of a large layer, where /boot sorts.
func (img *Image) findUKI(ctx context.Context, layers []blob) (uki string, err error) {
	const headerSize = 512
	var elsewhere int64
	errStop := errors.New("stop reading")
	err = img.walk(ctx, layers, func(name string, header *tar.Header, _ io.Reader) error {
		if found, _ := path.Match(ukiPattern, name); found {
			uki = name
		}
		if !strings.HasPrefix(name, "/boot/") {
			elsewhere += headerSize + header.Size
		}
		if uki != "" || elsewhere > smallLayer {
			return errStop
		}
		return nil
	}, func() bool { return false })
	if errors.Is(err, errStop) {
		err = nil
	}
	return uki, err
}
