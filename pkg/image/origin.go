package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/containers/image/v5/docker"
	"github.com/containers/image/v5/pkg/docker/config"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	"github.com/containers/image/v5/types"

	"github.com/netlayer/netlayer/internal/imageref"
)

// withOrigin reads from the very place that a write to ref goes to. A mirror's
// copy of a tag may be out of date.
func (c *Client) withOrigin(ctx context.Context, ref types.ImageReference, use func(context.Context, types.ImageSource) error) error {
	system, err := c.systemFor(ref)
	if err == nil && ref.Transport().Name() == imageref.Registry {
		system, err = withoutMirrors(*system, ref.DockerReference().Name())
	}
	if err != nil {
		return err
	}
	return c.retry(ctx, func(ctx context.Context) error {
		source, err := ref.NewImageSource(ctx, system)
		// An error code of the registry's own, as Harbor has for a missing tag, hides the status. HEAD gets no code.
		if err != nil && httpStatus(err) == http.StatusBadRequest {
			if _, bare := docker.GetDigest(ctx, system, ref); bare != nil {
				return fmt.Errorf("%w: %s", bare, err.Error())
			}
		}
		if err != nil {
			return err
		}
		return errors.Join(use(ctx, source), source.Close())
	})
}

// withoutMirrors keeps of registries.conf only how to reach and log in to a repository.
func withoutMirrors(system types.SystemContext, repository string) (*types.SystemContext, error) {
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
