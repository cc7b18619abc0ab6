package image

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/internal/imageref"
)

func (p *Publication) warnOfEarlyDate(image draft, base *Image) {
	if image.created.Before(base.created().Truncate(time.Second)) {
		p.client.progress.Printf("warning: the image is dated %s, before its base (%s), and rpm-ostree upgrade "+
			"refuses an image older than the booted one",
			image.created.Format(time.RFC3339), base.created().UTC().Format(time.RFC3339))
	}
}

func (p *Publication) warnOfLostArchitectures(old previous) {
	var lost []string
	for _, img := range old.images {
		if arch := img.Arch(); arch != "" && !slices.ContainsFunc(p.recipes, func(r recipe) bool {
			return r.base.Arch() == arch
		}) {
			lost = append(lost, arch)
		}
	}
	if slices.Sort(lost); len(lost) > 0 {
		p.client.progress.Printf("warning: %s no longer has an image for %s, so such devices cannot update; "+
			"name every architecture in --arch",
			p.name, strings.Join(slices.Compact(lost), ", "))
	}
}

func (p *Publication) warnOfLostSignature(ctx context.Context, old previous, now digest.Digest) {
	if p.key != nil || p.destination.transport != imageref.Registry || old.digest == "" {
		return
	}
	signed := func(manifest digest.Digest) bool {
		_, signatures, _ := p.signaturesOf(ctx, manifest) // The tag has moved, so this must not fail the run.
		return len(signatures) > 0
	}
	wasSigned := signed(old.digest) || slices.ContainsFunc(old.images, func(img previousImage) bool {
		return img.digest != old.digest && signed(img.digest)
	})
	if wasSigned && !signed(now) {
		p.client.progress.Printf("warning: %s was signed and now is not, so devices that verify it refuse the update; "+
			"publish again with --sign-by-sigstore-private-key, or sign it with cosign", p.name)
	}
}
