package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"slices"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/spec"
)

// BundleOptions are the flags of netlayer bundle.
type BundleOptions struct {
	File string
	// Architectures default to the lock's.
	Architectures []string
	// AllPlugins adds the reference plugins, whereabouts and the device plugin, if the spec does not use them.
	AllPlugins bool
	Images     *image.Client
	Progress   io.Writer
}

// WriteBundle archives the binaries that p needs, or the defaults if p is nil, and returns the archive's SHA-256.
func WriteBundle(ctx context.Context, p *project.Project, options BundleOptions) ([]byte, error) {
	request := cniassets.Request{Progress: options.Progress}
	if p != nil {
		request = inputs.Assets{
			Spec: p.Spec(), Networks: p.Networks(), Lock: p.Lock(), Images: options.Images, Progress: options.Progress,
		}.Request("")
		// The spec's bundle is most likely the very one to be replaced.
		request.Bundle = ""
	}
	if p == nil || options.AllPlugins {
		request.Plugins, request.DevicePlugin = cniassets.ReferencePlugins(), true
		// Only a spec can ask for whereabouts.
		asking := *cmp.Or(request.Spec, &spec.Spec{})
		asking.Plugins = append(slices.Clip(asking.Plugins), cniconf.Whereabouts)
		request.Spec = &asking
	}
	if len(options.Architectures) == 0 {
		options.Architectures = inputs.LockedArchitectures(request.Lock)
	}
	hash := sha256.New()
	err := fsutil.WriteFileFrom(options.File, func(w io.Writer) error {
		return cniassets.WriteBundle(ctx, io.MultiWriter(w, hash), request, options.Architectures)
	})
	return hash.Sum(nil), err
}
