package transport

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/pkg/docker/config"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	"github.com/containers/image/v5/types"

	"github.com/netlayer/netlayer/internal/imageref"
)

// OpenSource opens an image within a request. containers/image tries the next source when a mirror fails, so
// one that stalls is made to fail.
func (r *Retrier) OpenSource(
	ctx context.Context, system *types.SystemContext, ref types.ImageReference,
) (types.ImageSource, error) {
	mirrors := mirrorsOf(system, ref)
	if len(mirrors) == 0 {
		return ref.NewImageSource(ctx, system)
	}
	r.mirrors = append(r.mirrors, mirrors...)
	w := watchdogOf(ctx)
	w.update(func() { w.disconnect = true })
	source, err := ref.NewImageSource(ctx, system)
	var stall *stallError
	w.update(func() { w.disconnect, stall = false, w.firstStall })
	switch {
	case stall == nil:
	case err == nil:
		r.Progress.Printf("warning: %v", r.addMirrorHint(stall))
	default:
		err = fmt.Errorf("%w; %w", err, r.addMirrorHint(stall))
	}
	return source, err
}

// mirrorsOf lists the hosts that are asked for an image before its own.
func mirrorsOf(system *types.SystemContext, ref types.ImageReference) (hosts []string) {
	if ref.Transport().Name() != imageref.Registry {
		return nil
	}
	// Opening the image reports an error in registries.conf.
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

// addMirrorHint says so if the stalled host is a mirror, as the user never named it.
func (r *Retrier) addMirrorHint(stall *stallError) error {
	if slices.ContainsFunc(r.mirrors, func(host string) bool {
		return slices.Contains([]string{host, host + ":443", host + ":80"}, stall.host)
	}) {
		return fmt.Errorf("%w; that is a mirror, so fix it or remove it from registries.conf", stall)
	}
	return stall
}

// WithoutMirrors keeps of registries.conf only how to reach and log in to a repository.
func WithoutMirrors(system types.SystemContext, repository string) (*types.SystemContext, error) {
	registry, err := sysregistriesv2.FindRegistry(&system, repository)
	if err != nil {
		return nil, err
	}
	if registry != nil && system.DockerInsecureSkipTLSVerify == types.OptionalBoolUndefined {
		system.DockerInsecureSkipTLSVerify = types.NewOptionalBool(registry.Insecure)
	}
	login, err := config.GetCredentials(&system, repository)
	system.DockerAuthConfig = &login
	system.SystemRegistriesConfPath, system.SystemRegistriesConfDirPath = os.DevNull, os.DevNull
	return &system, err
}
