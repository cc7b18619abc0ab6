package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/manifest"
	"github.com/containers/image/v5/pkg/blobinfocache/none"
	"github.com/containers/image/v5/types"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
)

// Blob describes one layer of an image.
type Blob struct {
	// Digest and Size are those of the layer as a device downloads it.
	Digest string
	Size   int64
	// DiffID is the digest of the uncompressed layer.
	DiffID string
	// Group is the name of the layer.Group in it, if netlayer published it.
	Group string
}

// blob is a layer or a config, and a way to open it.
type blob struct {
	v1.Descriptor
	diffID digest.Digest
	group  string
	// repository is where a registry has it, or had it when it was pulled.
	repository reference.Named
	// unpacked says that open gives the bytes of diffID, not those of Digest.
	unpacked     bool
	unpackedSize int64
	// open returns a stream that fails at its end unless it was the right one.
	open func(context.Context) (io.ReadCloser, error)
}

func describe(layers []blob) []Blob {
	described := make([]Blob, len(layers))
	for i, layer := range layers {
		described[i] = Blob{
			Digest: layer.Digest.String(), Size: layer.Size, DiffID: layer.diffID.String(), Group: layer.group,
		}
	}
	return described
}

func memoryBlob(mediaType string, data []byte) blob {
	return blob{
		Descriptor: v1.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))},
		open:       func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}

// sourceBlob is a layer of another image, with its media type as OCI spells it.
func sourceBlob(source types.ImageSource, descriptor v1.Descriptor, diffID digest.Digest) (blob, error) {
	if err := errors.Join(descriptor.Digest.Validate(), diffID.Validate()); err != nil {
		return blob{}, err
	}
	switch descriptor.MediaType {
	case v1.MediaTypeImageLayer, v1.MediaTypeImageLayerGzip, v1.MediaTypeImageLayerZstd:
	case manifest.DockerV2Schema2LayerMediaType:
		descriptor.MediaType = v1.MediaTypeImageLayerGzip
	case manifest.DockerV2SchemaLayerMediaTypeUncompressed:
		descriptor.MediaType = v1.MediaTypeImageLayer
	case "application/vnd.docker.image.rootfs.diff.tar.zstd":
		descriptor.MediaType = v1.MediaTypeImageLayerZstd
	default:
		return blob{}, fmt.Errorf("the type %q is not a tar archive, plain, gzip or zstd", descriptor.MediaType)
	}
	// Docker manifests often call a plain layer gzip.
	if descriptor.Digest == diffID {
		descriptor.MediaType = v1.MediaTypeImageLayer
	}

	kind := source.Reference().Transport().Name()
	layer := blob{
		Descriptor: descriptor,
		diffID:     diffID,
		repository: source.Reference().DockerReference(),
		unpacked:   kind == imageref.Storage || kind == imageref.DockerArchive,
	}
	stored := types.BlobInfo{Digest: descriptor.Digest, Size: descriptor.Size}
	if layer.unpacked {
		stored = types.BlobInfo{Digest: diffID, Size: -1}
	}
	layer.open = func(ctx context.Context) (io.ReadCloser, error) {
		stream, _, err := source.GetBlob(ctx, stored, none.NoCache)
		if err != nil {
			return nil, err
		}
		return transport.Verify(stream, stored.Digest), nil
	}
	return layer, nil
}

// read opens a blob within a request.
func (b blob) read(ctx context.Context) (io.ReadCloser, error) {
	transport.ExpectBlob(ctx, b.Size)
	return b.open(ctx)
}
