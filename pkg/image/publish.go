package image

import (
	"context"
	"fmt"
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
	to, err := p.client.openUpload(ctx, p.destination)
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
	return top, to.commit(ctx, top)
}

// stage stores a manifest without a name, and signs it if there is a key.
func (p *Publication) stage(ctx context.Context, to target, manifest document) error {
	err := p.client.retry(ctx, func(ctx context.Context) error { return to.stage(ctx, manifest) })
	if err != nil || p.key == nil {
		return err
	}
	if err := p.sign(ctx, manifest.digest()); err != nil {
		return fmt.Errorf("sign: %w", err)
	}
	return nil
}
