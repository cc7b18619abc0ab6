package image

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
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
	smallGzipBlock = 64 << 10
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

// idleGzips spares each small layer some megabytes of buffers.
var idleGzips sync.Pool

func newGzip(out io.Writer) (*pgzip.Writer, error) {
	if gzip, ok := idleGzips.Get().(*pgzip.Writer); ok {
		gzip.Reset(out)
		return gzip, nil
	}
	return pgzip.NewWriterLevel(out, gzipLevel)
}

// compress writes the gzip of what write produces.
func compress(out io.Writer, write func(io.Writer) error) (packed, error) {
	return compressInBlocks(out, gzipBlock, write)
}

func compressInBlocks(out io.Writer, block int, write func(io.Writer) error) (packed, error) {
	compressed, plain, size := digest.SHA256.Digester(), digest.SHA256.Digester(), counter(0)
	gzip, err := newGzip(io.MultiWriter(out, compressed.Hash(), &size))
	if err != nil {
		return packed{}, err
	}
	if err := gzip.SetConcurrency(block, min(runtime.GOMAXPROCS(0)+1, maxGzipWorkers)); err != nil {
		return packed{}, err
	}
	gzip.ModTime = time.Unix(0, 0)
	if err := cmp.Or(write(io.MultiWriter(gzip, plain.Hash())), gzip.Close()); err != nil {
		return packed{}, err
	}
	idleGzips.Put(gzip)
	return packed{compressed.Digest(), plain.Digest(), int64(size)}, nil
}

func compressInMemory(write func(io.Writer) error) (blob, error) {
	var plain, buffer bytes.Buffer
	if err := write(&plain); err != nil {
		return blob{}, err
	}
	// What fits one block gives the same bytes whatever the block's size, and each block is a new buffer.
	block := gzipBlock
	if plain.Len() < smallGzipBlock {
		block = smallGzipBlock
	}
	result, err := compressInBlocks(&buffer, block, func(w io.Writer) error {
		_, err := plain.WriteTo(w)
		return err
	})
	layer := memoryBlob(v1.MediaTypeImageLayerGzip, buffer.Bytes())
	layer.diffID = result.diffID
	return layer, err
}

// compressedKey names what this build's compressor makes of some content. With
// another compressor's entries, a digest would depend on what the cache held.
func compressedKey(content digest.Digest) string {
	return digest.FromString(fmt.Sprintln(content, gzipLevel, gzipBlock) + compressorVersions()).Encoded()
}

var compressorVersions = sync.OnceValue(func() (versions string) {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if strings.HasPrefix(module.Path, "github.com/klauspost/") {
				versions += fmt.Sprintln(module.Path, module.Version)
			}
		}
	}
	return versions
})

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
