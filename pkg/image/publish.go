package image

import (
	"context"
	"fmt"
	"net/http"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

// Publish sends what the destination lacks and returns the image's digest. The
// tag moves last, after every blob, manifest and signature is there. If it has
// the same content already it is left alone, and its digest is returned.
func (p *Publication) Publish(ctx context.Context) (string, error) {
	digests, err := p.client.PublishAll(ctx, []*Publication{p}, nil)
	if err != nil {
		return "", err
	}
	return digests[0], nil
}

// publish leaves a layout's tag for the batch to move.
func (p *Publication) publish(ctx context.Context, b *batch) (top document, err error) {
	to, err := b.openUpload(ctx, p.destination, p.layerName)
	if err != nil {
		return top, err
	}
	defer to.target.Close()

	// An image that the registry will not serve may be the very one that needs replacing.
	// docker-registry answers 500, however often it is asked, for a manifest that it cannot parse.
	old, readErr := p.readPrevious(ctx, b)
	if readErr != nil && transport.IsTransient(readErr) &&
		transport.HTTPStatus(readErr) != http.StatusInternalServerError {
		return top, fmt.Errorf("read the image that is there: %w", readErr)
	}
	if top, err = p.send(ctx, to, old); err != nil {
		return top, err
	}
	if readErr != nil {
		p.client.progress.Printf(
			"warning: %s cannot be read and is taken to be new, so equal content may get a new digest: %v",
			p.name, readErr)
	}
	// An archive is replaced whole, as it may be given another tag.
	if top.digest() == old.digest && p.destination.transport != imageref.Archive {
		p.client.progress.Printf("%s has this content already, and stays as it is", p.name)
		return top, nil
	}
	err = to.commit(ctx, top)
	// If the first response was lost, a registry with immutable tags has refused the retry.
	if err != nil && to.transport == imageref.Registry &&
		transport.HTTPStatus(err) != 0 && !transport.IsTransient(err) {
		if now, _ := p.readPrevious(ctx, b); now.digest == top.digest() {
			err = nil
		}
	}
	if err == nil {
		p.warnOfLostArchitectures(old)
		p.warnOfLostSignature(ctx, old, top.digest())
	}
	return top, err
}

// send does all but move the tag, and returns the manifest or index to move it to.
func (p *Publication) send(ctx context.Context, to upload, old previous) (top document, err error) {
	var manifests []document
	for _, r := range p.recipes {
		image, err := old.nextDraft(r)
		if err != nil {
			return top, err
		}
		p.warnOfEarlyDate(image, r.base)
		if top, err = p.keepOrSend(ctx, to, image, old); err != nil {
			return top, err
		}
		manifests = append(manifests, top)
	}
	if len(manifests) > 1 {
		// A device verifies the signature of its own architecture's manifest, not that of the index.
		for _, manifest := range manifests {
			if err := p.stage(ctx, to, manifest, old); err != nil {
				return top, err
			}
		}
		if top, err = composeIndex(p.recipes, manifests, p.annotations); err != nil {
			return top, err
		}
	}
	if p.key != nil {
		err = p.stage(ctx, to, top, old)
	}
	return top, err
}

// keepOrSend returns the manifest that is there if it has the image's content, and else sends the image.
func (p *Publication) keepOrSend(ctx context.Context, to upload, image draft, old previous) (document, error) {
	existing, found := old.equivalent(image)
	if !found {
		return to.image(ctx, image)
	}
	keep, err := to.hasAll(ctx, existing.manifest.Layers)
	complete := keep
	// Only the config says that the existing layers are ours, which is not enough to sign it.
	if complete && p.key != nil {
		keep, err = p.signedBefore(ctx, existing.digest)
	}
	if err != nil && transport.IsTransient(err) {
		return document{}, fmt.Errorf("read the image that is there: %w", err)
	}
	if keep {
		_, err := to.all(ctx, []blob{image.config()})
		return document{existing.manifest.MediaType, existing.rawManifest}, err
	}
	own, err := to.image(ctx, image)
	if err == nil && complete && own.digest() != existing.digest {
		p.client.progress.Printf(
			"warning: %s lists this content in other blobs, which this key has not signed, so it gets a new digest",
			p.name)
	}
	return own, err
}

// stage stores a manifest without a name, and signs it if there is a key.
func (p *Publication) stage(ctx context.Context, to upload, manifest document, old previous) error {
	if to.transport != imageref.Registry || !old.holds(manifest.digest()) {
		err := p.client.retrier.Do(ctx, func(ctx context.Context) error { return to.target.stage(ctx, manifest) })
		if err != nil {
			return err
		}
	}
	if p.key == nil {
		return nil
	}
	if err := p.sign(ctx, manifest.digest()); err != nil {
		return fmt.Errorf("sign: %w", err)
	}
	return nil
}
