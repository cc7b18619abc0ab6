package transport

import (
	"sync"

	"github.com/containers/image/v5/docker"
	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/pkg/blobinfocache/memory"
	"github.com/containers/image/v5/pkg/blobinfocache/none"
	"github.com/containers/image/v5/types"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// Locations remembers which repository last held a blob, so that a registry can mount it. The cache of
// containers/image would remember every repository, and sort them all for each blob.
type Locations struct {
	// local serves destinations that are in no registry.
	local   types.BlobInfoCache
	mu      sync.Mutex
	holders map[location]reference.Named
}

type location struct {
	registry string
	blob     digest.Digest
}

// NewLocations knows of no blob.
func NewLocations() *Locations {
	return &Locations{local: memory.New(), holders: map[location]reference.Named{}}
}

// Add records that a repository holds a blob.
func (l *Locations) Add(repository reference.Named, blob digest.Digest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holders[location{reference.Domain(repository), blob}] = repository
}

// Has reports whether a blob has been seen anywhere in a repository's registry.
func (l *Locations) Has(repository reference.Named, blob digest.Digest) bool {
	return l.holder(repository, blob) != nil
}

func (l *Locations) holder(repository reference.Named, blob digest.Digest) reference.Named {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.holders[location{reference.Domain(repository), blob}]
}

// Cache tells containers/image from where a repository can mount a blob: where it was last seen, and its origin.
// podman learns that by pulling the blob, but a manifest says the same. Either repository may be nil.
func (l *Locations) Cache(repository reference.Named, blob v1.Descriptor, origin reference.Named) types.BlobInfoCache {
	if repository == nil {
		return l.local
	}
	cache := memory.New()
	allowMount(cache, blob)
	for _, holder := range []reference.Named{l.holder(repository, blob.Digest), origin} {
		if holder != nil {
			cache.RecordKnownLocation(docker.Transport, types.BICTransportScope{Opaque: reference.Domain(holder)},
				blob.Digest, types.BICLocationReference{Opaque: holder.Name()})
		}
	}
	return cache
}

// allowMount notes a layer's compression, without which containers/image will
// not mount it. The method for that is in an internal interface, which only the
// type of none.NoCache exposes.
func allowMount(cache types.BlobInfoCache, layer v1.Descriptor) {
	compressor, ok := map[string]string{
		v1.MediaTypeImageLayer:     "uncompressed",
		v1.MediaTypeImageLayerGzip: "gzip",
		v1.MediaTypeImageLayerZstd: "zstd",
	}[layer.MediaType]
	if !ok {
		return
	}
	asTypeOf(none.NoCache, cache).RecordDigestCompressorData(layer.Digest, struct {
		BaseVariantCompressor      string
		SpecificVariantCompressor  string
		SpecificVariantAnnotations map[string]string
	}{compressor, "unknown", nil})
}

func asTypeOf[T types.BlobInfoCache](_ T, cache types.BlobInfoCache) T { return cache.(T) }
