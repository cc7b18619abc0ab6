package image

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/containers/image/v5/types"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/imageref"
)

// A sigstore attachment is an image with one layer for each signature. It is written
// here because containers/image signs only in its copy package, which would add gRPC
// and more to the start of every command.
const (
	payloadMediaType    = "application/vnd.dev.cosign.simplesigning.v1+json"
	signatureAnnotation = "dev.cosignproject.cosign/signature"
	// A reference and a digest hold nothing that JSON escapes.
	payloadFormat = `{"critical":{"identity":{"docker-reference":%q},"image":{"docker-manifest-digest":%q},` +
		`"type":"cosign container image signature"},"optional":{"creator":"netlayer"}}`
)

// sign adds a signature to those that a manifest has in the destination's repository.
func (p *Publication) sign(ctx context.Context, manifest digest.Digest) error {
	payload := fmt.Appendf(nil, payloadFormat, p.identity.String(), manifest.String())
	signature, err := p.key.sign(payload)
	if err != nil {
		return err
	}
	signed := memoryBlob(payloadMediaType, payload)
	signed.Annotations = map[string]string{signatureAnnotation: base64.StdEncoding.EncodeToString(signature)}

	attachment, signatures, err := p.signaturesOf(ctx, manifest)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(signatures, func(old v1.Descriptor) bool {
		return old.Digest == signed.Digest && maps.Equal(old.Annotations, signed.Annotations)
	}) {
		return nil
	}
	p.client.progress.Printf("Signing %s as %s", manifest, p.identity)
	return p.client.writeSignatures(ctx, attachment, signatures, signed)
}

func (p *Publication) signaturesOf(
	ctx context.Context, manifest digest.Digest,
) (attachment destination, signatures []v1.Descriptor, err error) {
	repository := imageref.RegistryPrefix + p.destination.ref.DockerReference().Name()
	name := fmt.Sprintf("%s:%s-%s.sig", repository, manifest.Algorithm(), manifest.Encoded())
	if attachment, err = p.client.parseTransport(name); err == nil {
		signatures, err = p.client.readSignatures(ctx, attachment.ref)
	}
	return attachment, signatures, err
}

// signedBefore reports whether the key has signed a manifest, under any name.
func (p *Publication) signedBefore(ctx context.Context, manifest digest.Digest) (signed bool, err error) {
	attachment, signatures, err := p.signaturesOf(ctx, manifest)
	if err != nil || len(signatures) == 0 {
		return false, err
	}
	err = p.client.withOrigin(ctx, attachment.ref, func(ctx context.Context, source types.ImageSource) error {
		for _, entry := range signatures {
			payload, err := sourceFetcher(source)(ctx, entry)
			if err != nil && !isNotFound(err) {
				return err
			}
			var claim struct {
				Critical struct {
					Image struct {
						Digest digest.Digest `json:"docker-manifest-digest"`
					}
				}
			}
			// A damaged one fails its check.
			signature, _ := base64.StdEncoding.DecodeString(entry.Annotations[signatureAnnotation])
			if signed = p.key.made(signature, payload) && json.Unmarshal(payload, &claim) == nil &&
				claim.Critical.Image.Digest == manifest; signed {
				break
			}
		}
		return nil
	})
	return signed, err
}

func (c *Client) readSignatures(ctx context.Context, attachment types.ImageReference) ([]v1.Descriptor, error) {
	var manifest v1.Manifest
	err := c.withOrigin(ctx, attachment, func(ctx context.Context, source types.ImageSource) error {
		data, _, err := source.GetManifest(ctx, nil)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, &manifest)
	})
	if isNotFound(err) {
		return nil, nil
	}
	return manifest.Layers, err
}

func (c *Client) writeSignatures(
	ctx context.Context, attachment destination, present []v1.Descriptor, added blob,
) error {
	signatures := append(present, added.Descriptor)
	config := v1.Image{RootFS: v1.RootFS{Type: "layers"}}
	for _, signature := range signatures {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, signature.Digest)
	}
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	img := draft{rawConfig: data}
	manifest, err := img.manifest(signatures)
	if err != nil {
		return err
	}
	to, err := (&batch{Client: c}).openUpload(ctx, attachment, "")
	if err != nil {
		return err
	}
	defer to.target.Close()
	if _, err := to.all(ctx, []blob{added, img.config()}); err != nil {
		return err
	}
	return to.commit(ctx, manifest)
}
