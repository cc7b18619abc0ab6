// Package inputs resolves what a build takes beside the spec: the binaries, the lock's pins, the architectures and
// the source date. pkg/project shares it with the commands that the library does not offer.
package inputs

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"os"

	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Assets says which binaries a spec needs, and where they come from.
type Assets struct {
	Spec     *spec.Spec
	Networks *nad.Set
	// Lock is nil if there are no pins to honour.
	Lock   *spec.Lock
	Locked bool
	// Bundle overrides $NETLAYER_BUNDLE and the spec's, even if it is empty.
	Bundle *string
	// Images may be nil for a request that is only compared with the lock.
	Images   *image.Client
	Progress io.Writer
}

// Request asks for all that the spec and its networks need.
func (a Assets) Request(arch string) cniassets.Request {
	request := cniassets.Request{
		Spec: a.Spec, Arch: arch, Lock: a.Lock, Locked: a.Locked, Progress: a.Progress,
		Bundle:       cmp.Or(os.Getenv("NETLAYER_BUNDLE"), string(a.Spec.Bundle)),
		ResolveImage: a.Images.Digest, ReadImage: a.readImage,
	}
	if a.Bundle != nil {
		request.Bundle = *a.Bundle
	}
	for _, network := range a.Networks.Networks {
		request.Plugins = append(request.Plugins, network.Plugins...)
	}
	return request
}

func (a Assets) readImage(
	ctx context.Context, name, digest, arch string, visit func(string, *tar.Header, io.Reader) error,
) error {
	img, err := a.Images.Open(ctx, image.Source{Name: name, Arch: arch, Digest: digest})
	if err != nil {
		return err
	}
	return img.Walk(ctx, visit)
}
