package image

import (
	"context"
	"fmt"
	"slices"

	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	"github.com/containers/image/v5/types"

	"github.com/netlayer/netlayer/internal/imageref"
)

// openPastSilence opens an image. containers/image goes on from a mirror that
// fails, so one that is silent is made to fail.
func (c *Client) openPastSilence(ctx context.Context, system *types.SystemContext, ref types.ImageReference) (types.ImageSource, error) {
	mirrors := mirrorsOf(system, ref)
	if len(mirrors) == 0 {
		return ref.NewImageSource(ctx, system)
	}
	c.mirrors = append(c.mirrors, mirrors...)
	w := watchdogOf(ctx)
	w.note(func() { w.hangsUp = true })
	source, err := ref.NewImageSource(ctx, system)
	var silence *stall
	w.note(func() { w.hangsUp, silence = false, w.firstStall })
	switch {
	case silence == nil:
	case err == nil:
		c.progress.Printf("warning: %v", c.blameMirror(silence))
	default:
		err = fmt.Errorf("%w; %w", err, c.blameMirror(silence))
	}
	return source, err
}

// mirrorsOf lists the hosts that are asked for an image before its own.
func mirrorsOf(system *types.SystemContext, ref types.ImageReference) (hosts []string) {
	if ref.Transport().Name() != imageref.Registry {
		return nil
	}
	// Opening the image reports a fault in registries.conf.
	registry, _ := sysregistriesv2.FindRegistry(system, ref.DockerReference().Name())
	if registry == nil {
		return nil
	}
	sources, _ := registry.PullSourcesFromReference(ref.DockerReference())
	for _, source := range sources {
		if host := reference.Domain(source.Reference); host != reference.Domain(sources[len(sources)-1].Reference) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// blameMirror says so if the silent host is a mirror, as the user never named it.
func (c *Client) blameMirror(silence *stall) error {
	if slices.ContainsFunc(c.mirrors, func(host string) bool {
		return slices.Contains([]string{host, host + ":443", host + ":80"}, silence.host)
	}) {
		return fmt.Errorf("%w; that is a mirror, so mend it or take it out of registries.conf", silence)
	}
	return silence
}
