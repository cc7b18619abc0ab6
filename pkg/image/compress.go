package image

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/klauspost/pgzip"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// Layers are gzip, which every bootc and rpm-ostree reads. The level and the
// block size decide the bytes; the number of workers decides only the memory.
const (
	gzipLevel      = 7
	gzipBlock      = 1 << 20
	maxGzipWorkers = 4
)

// packed identifies a compressed layer.
type packed struct {
	digest, diffID digest.Digest
	size           int64
}

func (p packed) descriptor() v1.Descriptor {
	return v1.Descriptor{MediaType: v1.MediaTypeImageLayerGzip, Digest: p.digest, Size: p.size}
}

// compress writes the gzip of what write produces.
func compress(out io.Writer, write func(io.Writer) error) (packed, error) {
	compressed, plain, size := digest.SHA256.Digester(), digest.SHA256.Digester(), counter(0)
	gzip, err := pgzip.NewWriterLevel(io.MultiWriter(out, compressed.Hash(), &size), gzipLevel)
	if err != nil {
		return packed{}, err
	}
	if err := gzip.SetConcurrency(gzipBlock, min(runtime.GOMAXPROCS(0)+1, maxGzipWorkers)); err != nil {
		return packed{}, err
	}
	gzip.ModTime = time.Unix(0, 0)
	if err := cmp.Or(write(io.MultiWriter(gzip, plain.Hash())), gzip.Close()); err != nil {
		return packed{}, err
	}
	return packed{compressed.Digest(), plain.Digest(), int64(size)}, nil
}

func compressInMemory(write func(io.Writer) error) (blob, error) {
	var buffer bytes.Buffer
	result, err := compress(&buffer, write)
	layer := memoryBlob(v1.MediaTypeImageLayerGzip, buffer.Bytes())
	layer.diffID = result.diffID
	return layer, err
}

// compressedKey names what this build's compressor makes of some content. With
// another compressor's entries, a digest would depend on what the cache held.
func compressedKey(content digest.Digest) string {
	key := fmt.Sprintln(content, gzipLevel, gzipBlock)
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if strings.HasPrefix(module.Path, "github.com/klauspost/") {
				key += fmt.Sprintln(module.Path, module.Version)
			}
		}
	}
	return digest.FromString(key).Encoded()
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
