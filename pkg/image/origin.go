package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/containers/image/v5/docker"
	"github.com/containers/image/v5/types"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

// withOrigin reads from the very place that a write to ref goes to. A mirror's
// copy of a tag may be out of date.
func (c *Client) withOrigin(
	ctx context.Context, ref types.ImageReference, use func(context.Context, types.ImageSource) error,
) error {
	system, err := c.systemFor(ref)
	if err == nil && ref.Transport().Name() == imageref.Registry {
		system, err = transport.WithoutMirrors(*system, ref.DockerReference().Name())
	}
	if err != nil {
		return err
	}
	return c.retrier.Do(ctx, func(ctx context.Context) error {
		source, err := ref.NewImageSource(ctx, system)
		// An error code of the registry's own, as Harbor has for a missing tag, hides the status. HEAD gets no code.
		if err != nil && transport.HTTPStatus(err) == http.StatusBadRequest {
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
