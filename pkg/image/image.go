package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"

	"github.com/containers/image/v5/image"
	"github.com/containers/image/v5/manifest"
	"github.com/containers/image/v5/types"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

// Source names an image to read.
type Source struct {
	// Name is a registry reference or a containers-transports(5) name.
	Name string
	// Arch chooses from an index. If it is empty, the only image is taken, or else this machine's.
	Arch string
	// Digest, if set, is what the name must resolve to.
	Digest string
}

// Image is one architecture of an image. Its layers are fetched only when they are read.
type Image struct {
	client *Client
	name   string
	digest digest.Digest
	// index is empty unless the image was chosen from one.
	index     v1.Index
	manifest  v1.Manifest
	config    v1.Image
	rawConfig []byte
	layers    []blob
	// These spare the next image on this base from reading its layers again.
	isUnsealed bool
	whiteouts  *[]blob
}

// Digest is the digest of what the name stands for: the index, if there is one.
func (img *Image) Digest() string { return img.digest.String() }

// Arch is the image's architecture, as Go spells it.
func (img *Image) Arch() string { return img.config.Architecture }

// Layers lists the layers from the bottom up.
func (img *Image) Layers() []Blob { return describe(img.layers) }

// Digest returns the digest of the manifest or index that name stands for now.
func (c *Client) Digest(ctx context.Context, name string) (string, error) {
	var top []byte
	err := c.withSource(ctx, Source{Name: name}, func(ctx context.Context, source types.ImageSource) (err error) {
		top, _, err = image.UnparsedInstance(source, nil).Manifest(ctx)
		return err
	})
	if err != nil {
		return "", err
	}
	sum, err := manifest.Digest(top)
	return sum.String(), err
}

// Open reads an image's manifest and config, if policy.json accepts it.
func (c *Client) Open(ctx context.Context, from Source) (*Image, error) {
	img := c.images[from]
	if img != nil {
		return img, nil
	}
	err := c.withSource(ctx, from, func(ctx context.Context, source types.ImageSource) error {
		img = &Image{client: c, name: from.Name}
		instance, err := img.choose(ctx, source, from)
		if err != nil {
			return err
		}
		if err := c.checkPolicy(ctx, instance); err != nil {
			return err
		}
		if err := img.load(ctx, source, instance); err != nil {
			return err
		}
		if img.config.OS != "linux" || from.Arch != "" && img.Arch() != from.Arch {
			return errNoArch(cmp.Or(from.Arch, runtime.GOARCH), []string{img.config.OS + "/" + img.Arch()})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.images[from] = img
	return img, nil
}

func (c *Client) withSource(
	ctx context.Context, from Source, use func(context.Context, types.ImageSource) error,
) error {
	if err := refuseCredentials(from.Name); err != nil {
		return err
	}
	key := from.Name + " " + from.Digest
	err := c.retrier.Do(ctx, func(ctx context.Context) error {
		if c.sources[key] == nil {
			ref, err := c.parseSource(from.Name, digest.Digest(from.Digest))
			if err != nil {
				return err
			}
			system, err := c.systemFor(ref)
			if err != nil {
				return err
			}
			source, err := c.retrier.OpenSource(ctx, system, ref)
			// In a file, an early end is no lost connection that a retry would fix.
			if errors.Is(err, io.ErrUnexpectedEOF) && ref.Transport().Name() != imageref.Registry {
				return errors.New("it is cut short, or is no archive of an image; write it again")
			}
			if err != nil {
				return err
			}
			c.sources[key] = source
		}
		return use(ctx, c.sources[key])
	})
	if err != nil {
		return fmt.Errorf("read %s: %w%s", from.Name, err, from.cure(err))
	}
	return nil
}

func (from Source) cure(err error) string {
	switch {
	case strings.HasPrefix(from.Name, "localhost/"):
		return "; podman's local image of that name is containers-storage:" + from.Name
	case transport.HTTPStatus(err) != http.StatusNotFound:
		return ""
	case from.Digest != "":
		return "; the registry lacks the pinned digest, so copy that image there, or pin another"
	}
	return "; the registry has no such image, so check its name and tag"
}

func (img *Image) choose(ctx context.Context, source types.ImageSource, from Source) (*image.UnparsedImage, error) {
	top := image.UnparsedInstance(source, nil)
	data, mediaType, err := top.Manifest(ctx)
	if err != nil {
		return nil, err
	}
	if img.digest, err = manifest.Digest(data); err != nil {
		return nil, err
	}
	if from.Digest != "" && from.Digest != img.Digest() {
		return nil, fmt.Errorf("it is %s, but is pinned to %s", img.digest, from.Digest)
	}
	if !manifest.MIMETypeIsMultiImage(mediaType) {
		return top, nil
	}
	// A Docker manifest list has the same fields.
	if err := json.Unmarshal(data, &img.index); err != nil {
		return nil, err
	}
	entries := runnable(img.index)
	if len(entries) == 1 {
		return image.UnparsedInstance(source, &entries[0].Digest), nil
	}
	arch := cmp.Or(from.Arch, runtime.GOARCH)
	var platforms []string
	for _, entry := range entries {
		if entry.Platform == nil {
			continue
		}
		if entry.Platform.OS == "linux" && entry.Platform.Architecture == arch {
			return image.UnparsedInstance(source, &entry.Digest), nil
		}
		platforms = append(platforms, entry.Platform.OS+"/"+entry.Platform.Architecture)
	}
	return nil, errNoArch(arch, platforms)
}

// runnable leaves out attestations, which are listed as images for the platform unknown/unknown.
func runnable(index v1.Index) []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(index.Manifests), func(entry v1.Descriptor) bool {
		return entry.Platform != nil && entry.Platform.OS == "unknown"
	})
}

func errNoArch(arch string, platforms []string) error {
	return fmt.Errorf("it has no image for linux/%s; it has %s",
		arch, cmp.Or(strings.Join(platforms, ", "), "no platform at all"))
}

func (img *Image) load(ctx context.Context, source types.ImageSource, instance *image.UnparsedImage) error {
	data, mediaType, err := instance.Manifest(ctx)
	if err != nil {
		return err
	}
	if mediaType != v1.MediaTypeImageManifest && mediaType != manifest.DockerV2Schema2MediaType {
		return fmt.Errorf("its manifest is of type %q, not OCI or Docker schema 2", mediaType)
	}
	if err := json.Unmarshal(data, &img.manifest); err != nil {
		return err
	}
	parsed, err := image.FromUnparsedImage(ctx, img.client.system, instance)
	if err != nil {
		return err
	}
	if img.rawConfig, err = parsed.ConfigBlob(ctx); err != nil {
		return err
	}
	if err := json.Unmarshal(img.rawConfig, &img.config); err != nil {
		return fmt.Errorf("its config: %w", err)
	}
	if len(img.config.RootFS.DiffIDs) != len(img.manifest.Layers) {
		return errors.New("it is not a container image: its manifest and its config list different layers")
	}
	// Only containers-storage answers this, with the layers as it holds them.
	stored, err := parsed.LayerInfosForCopy(ctx)
	if err != nil {
		return err
	}
	groups := publishedGroups(img.config.History)
	for i, descriptor := range img.manifest.Layers {
		layer, err := sourceBlob(source, descriptor, img.config.RootFS.DiffIDs[i])
		if err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
		layer.group, layer.unpackedSize = groups[layer.diffID], descriptor.Size
		if i < len(stored) {
			layer.unpackedSize = stored[i].Size
		}
		img.layers = append(img.layers, layer)
	}
	return nil
}
