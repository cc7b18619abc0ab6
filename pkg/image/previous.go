package image

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/containers/image/v5/manifest"
	"github.com/containers/image/v5/pkg/blobinfocache/none"
	"github.com/containers/image/v5/types"
	storage "github.com/containers/storage/types"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

// previous is what a destination's name stands for before a publication. It is
// only compared and never run, so policy.json does not apply.
type previous struct {
	digest digest.Digest
	images []previousImage
}

// previousImage has only a digest, a manifest and a config.
type previousImage struct {
	*Image
	rawManifest []byte
}

// fetcher returns a manifest or a config.
type fetcher func(context.Context, v1.Descriptor) ([]byte, error)

// readPrevious finds nothing where there is no image, or where it fails.
func (p *Publication) readPrevious(ctx context.Context, b *batch) (old previous, err error) {
	switch p.destination.transport {
	case imageref.Layout:
		old, err = b.layout.previous(ctx, p.destination.tag, p.layerName)
	case imageref.Archive:
		old, err = previousInArchive(ctx, p.destination, p.layerName)
	default:
		err = p.client.withOrigin(ctx, p.destination.ref, func(ctx context.Context, source types.ImageSource) error {
			top, _, err := source.GetManifest(ctx, nil)
			if err == nil {
				old, err = parsePrevious(ctx, top, sourceFetcher(source))
			}
			return err
		})
	}
	if isNotFound(err) {
		return previous{}, nil
	}
	if err != nil {
		return previous{}, err
	}
	if old.digest != "" && len(old.images) == 0 {
		return previous{}, errors.New("it is damaged, or is no image")
	}
	return old, nil
}

func isNotFound(err error) bool {
	return err != nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, storage.ErrNotAnImage) ||
		errors.Is(err, transport.ErrCorrupt) || transport.HTTPStatus(err) == http.StatusNotFound)
}

func sourceFetcher(source types.ImageSource) fetcher {
	return func(ctx context.Context, wanted v1.Descriptor) ([]byte, error) {
		if slices.Contains(manifest.DefaultRequestedManifestMIMETypes, wanted.MediaType) {
			data, _, err := source.GetManifest(ctx, &wanted.Digest)
			return data, err
		}
		stream, _, err := source.GetBlob(ctx, types.BlobInfo{Digest: wanted.Digest, Size: wanted.Size}, none.NoCache)
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		return io.ReadAll(io.LimitReader(stream, maxFile))
	}
}

func parsePrevious(ctx context.Context, top []byte, fetch fetcher) (previous, error) {
	old := previous{digest: digest.FromBytes(top)}
	var index v1.Index
	if json.Unmarshal(top, &index) != nil || len(index.Manifests) == 0 {
		return old, old.add(ctx, top, fetch)
	}
	for _, entry := range runnable(index) {
		data, err := fetch(ctx, entry)
		if err == nil {
			err = old.add(ctx, data, fetch)
		}
		if err != nil && !isNotFound(err) {
			return old, err
		}
	}
	return old, nil
}

// add skips a manifest that is not an image's.
func (old *previous) add(ctx context.Context, data []byte, fetch fetcher) error {
	img := &Image{digest: digest.FromBytes(data)}
	if json.Unmarshal(data, &img.manifest) != nil || img.manifest.Config.Digest.Validate() != nil {
		return nil
	}
	config, err := fetch(ctx, img.manifest.Config)
	if err == nil && json.Unmarshal(config, &img.config) == nil {
		old.images = append(old.images, previousImage{img, data})
	}
	return err
}

func (old previous) holds(manifest digest.Digest) bool {
	return manifest == old.digest ||
		slices.ContainsFunc(old.images, func(img previousImage) bool { return img.digest == manifest })
}

// equivalent finds the image that differs from a draft at most in how its layers are compressed.
func (old previous) equivalent(image draft) (previousImage, bool) {
	for _, img := range old.images {
		if m := img.manifest; m.MediaType == v1.MediaTypeImageManifest && m.Config.Digest == image.config().Digest &&
			len(m.Layers) == len(image.layers) && maps.Equal(m.Annotations, image.annotations) {
			return img, true
		}
	}
	return previousImage{}, false
}

// nextDraft dates an image. Equal content keeps its date and so its digest, as a
// new digest reboots every device. Other content is never older than what it
// replaces, as rpm-ostree would refuse it.
func (old previous) nextDraft(r recipe) (draft, error) {
	created := r.created
	for _, img := range old.replacedBy(r.base.Arch()) {
		if img.created().Unix() <= 0 {
			continue
		}
		same, err := r.compose(img.created())
		if err != nil || same.config().Digest == img.manifest.Config.Digest {
			return same, err
		}
		created = slices.MaxFunc([]time.Time{created, img.created()}, time.Time.Compare)
	}
	return r.compose(created)
}

// replacedBy is the images of an architecture, so that another's later date changes no digest. Where the
// tag has none, it is all of them, as a device may still run one that the tag has since lost.
func (old previous) replacedBy(arch string) []previousImage {
	own := slices.DeleteFunc(slices.Clone(old.images), func(img previousImage) bool { return img.Arch() != arch })
	if len(own) == 0 {
		return old.images
	}
	return own
}
