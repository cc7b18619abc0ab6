package image

import (
	"context"
	"fmt"

	"github.com/containers/image/v5/docker/reference"
)

// Publish sends what the destination lacks and returns the image's digest. The
// tag moves last, after every blob, manifest and signature is there.
func (p *Publication) Publish(ctx context.Context) (string, error) {
	top, err := p.publish(ctx)
	if err != nil {
		return "", fmt.Errorf("publish %s: %w", p.name, err)
	}
	return top.digest().String(), nil
}

func (p *Publication) publish(ctx context.Context) (top document, err error) {
	to := upload{Client: p.client, takesUnpacked: p.destination.transport == storageTransport}
	err = p.client.retry(ctx, func(ctx context.Context) (err error) {
		to.target, err = p.client.openTarget(ctx, p.destination)
		return err
	})
	if err != nil {
		return top, err
	}
	defer to.target.Close()

	var manifests []document
	for _, image := range p.drafts {
		if top, err = to.image(ctx, image); err != nil {
			return top, err
		}
		manifests = append(manifests, top)
	}
	if len(manifests) > 1 {
		// A device verifies the signature of its own architecture's manifest, not that of the index.
		for _, manifest := range manifests {
			if err := p.stage(ctx, to.target, manifest); err != nil {
				return top, err
			}
		}
		if top, err = composeIndex(p.drafts, manifests, p.annotations); err != nil {
			return top, err
		}
	}
	if p.key != nil {
		if err := p.stage(ctx, to.target, top); err != nil {
			return top, err
		}
	}
	if err := ctx.Err(); err != nil {
		return top, err
	}
	// Only a registry's faults pass, and unpacking into a store may rightly be silent for long.
	if p.destination.transport != registryTransport {
		return top, to.target.commit(ctx, top)
	}
	return top, p.client.retry(ctx, func(ctx context.Context) error { return to.target.commit(ctx, top) })
}

// stage stores a manifest without a name, and signs it if there is a key.
func (p *Publication) stage(ctx context.Context, to target, manifest document) error {
	err := p.client.retry(ctx, func(ctx context.Context) error { return to.stage(ctx, manifest) })
	if err != nil || p.key == nil {
		return err
	}
	stored, err := reference.WithDigest(reference.TrimNamed(p.destination.ref.DockerReference()), manifest.digest())
	if err != nil {
		return err
	}
	p.client.progress.Printf("Signing %s as %s", manifest.digest(), p.identity)
	err = p.client.retry(ctx, func(ctx context.Context) error { return p.key.sign(ctx, *p.client.system, stored, p.identity) })
	if err != nil {
		return fmt.Errorf("sign: %w", err)
	}
	return nil
}
