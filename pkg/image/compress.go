package image

import (
	"bytes"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/klauspost/pgzip"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/splice"
)

// Layers are gzip, which every bootc and rpm-ostree reads.
const smallGzipBlock = 64 << 10

// packed identifies a compressed layer.
type packed struct {
	digest, diffID digest.Digest
	size           int64
}

func (p packed) descriptor() v1.Descriptor {
	return v1.Descriptor{MediaType: v1.MediaTypeImageLayerGzip, Digest: p.digest, Size: p.size}
}

// packer writes a layer to out, and the same uncompressed to plain.
type packer = func(out, plain io.Writer) error

func measure(out io.Writer, pack packer) (packed, error) {
	compressed, plain, size := digest.SHA256.Digester(), digest.SHA256.Digester(), counter(0)
	if err := pack(io.MultiWriter(out, compressed.Hash(), &size), plain.Hash()); err != nil {
		return packed{}, err
	}
	return packed{compressed.Digest(), plain.Digest(), int64(size)}, nil
}

// compress writes the gzip of what write produces.
func compress(out io.Writer, write func(io.Writer) error) (packed, error) {
	return compressInBlocks(out, splice.Block, write)
}

func compressInBlocks(out io.Writer, block int, write func(io.Writer) error) (packed, error) {
	return measure(out, func(out, plain io.Writer) error {
		return splice.Gzip(out, block, func(gzip *pgzip.Writer) error { return write(io.MultiWriter(gzip, plain)) })
	})
}

func compressInMemory(write func(io.Writer) error) (blob, error) {
	var plain, buffer bytes.Buffer
	if err := write(&plain); err != nil {
		return blob{}, err
	}
	// What fits one block gives the same bytes whatever the block's size, and each block is a new buffer.
	block := splice.Block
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
	return digest.FromString(fmt.Sprintln(content, splice.Level, splice.Block) + compressorVersions()).Encoded()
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
