package transport

import (
	"github.com/containers/image/v5/docker"
	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/pkg/blobinfocache/memory"
	"github.com/containers/image/v5/pkg/blobinfocache/none"
	"github.com/containers/image/v5/types"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// Locations remembers which repositories hold a blob, so that a registry can
// mount it. podman learns that by pulling the blob, but a manifest says the same.
type Locations struct {
	types.BlobInfoCache
}

// NewLocations knows of no blob.
func NewLocations() *Locations { return &Locations{memory.New()} }

// Add records that a repository holds a blob.
func (l *Locations) Add(repository reference.Named, blob digest.Digest) {
	l.RecordKnownLocation(docker.Transport, types.BICTransportScope{Opaque: reference.Domain(repository)},
		blob, types.BICLocationReference{Opaque: repository.Name()})
}

// AllowMount notes a layer's compression, without which containers/image will
// not mount it. The method for that is in an internal interface, which only the
// type of none.NoCache exposes.
func (l *Locations) AllowMount(layer v1.Descriptor) {
	compressor, ok := map[string]string{
		v1.MediaTypeImageLayer:     "uncompressed",
		v1.MediaTypeImageLayerGzip: "gzip",
		v1.MediaTypeImageLayerZstd: "zstd",
	}[layer.MediaType]
	if !ok {
		return
	}
	asTypeOf(none.NoCache, l.BlobInfoCache).RecordDigestCompressorData(layer.Digest, struct {
		BaseVariantCompressor      string
		SpecificVariantCompressor  string
		SpecificVariantAnnotations map[string]string
	}{compressor, "unknown", nil})
}

func asTypeOf[T types.BlobInfoCache](_ T, cache types.BlobInfoCache) T { return cache.(T) }
