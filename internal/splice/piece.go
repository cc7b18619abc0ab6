package splice

import (
	"bufio"
	"bytes"
	"cmp"
	"hash/crc32"
	"io"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/pgzip"
)

// The level and the block size decide the bytes; the number of workers decides only the memory.
const (
	Level      = 7
	Block      = 1 << 20
	maxWorkers = 4
)

const (
	gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
	// finalBlock is an empty one that ends a deflate stream.
	finalBlock = "\x03\x00"
)

// Sum is what gzip records of the plain bytes.
type Sum struct {
	Size int64
	CRC  uint32
}

func (s *Sum) Write(p []byte) (int, error) {
	s.Size, s.CRC = s.Size+int64(len(p)), crc32.Update(s.CRC, crc32.IEEETable, p)
	return len(p), nil
}

// add is Write for bytes of which only the sum is known. Each of them multiplies the CRC so far by x^8.
func (s *Sum) add(next Sum) {
	for n, factor := next.Size, uint32(1<<(31-8)); n > 0; n, factor = n>>1, multiply(factor, factor) {
		if n&1 == 1 {
			s.CRC = multiply(s.CRC, factor)
		}
	}
	s.Size, s.CRC = s.Size+next.Size, s.CRC^next.CRC
}

// multiply takes two polynomials modulo the CRC's, with x^0 in the top bit.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.IEEE*(b&1)
	}
	return product
}

// Piece is deflate blocks that refer to nothing before them and end on a byte, so any piece may follow any other.
type Piece struct {
	Sum
	Deflated []byte
}

// Open reads the plain bytes.
func (p Piece) Open() io.ReadCloser {
	return flate.NewReader(bufio.NewReader(io.MultiReader(bytes.NewReader(p.Deflated), strings.NewReader(finalBlock))))
}

// Unpack writes the plain bytes.
func (p Piece) Unpack(w io.Writer) error {
	_, err := io.Copy(w, p.Open())
	return err
}

// idleGzips spares each small piece some megabytes of buffers.
var idleGzips sync.Pool

// Gzip writes what write produces as an ordinary gzip stream.
func Gzip(out io.Writer, block int, write func(*pgzip.Writer) error) error {
	gzip, ok := idleGzips.Get().(*pgzip.Writer)
	if ok {
		gzip.Reset(out)
	} else {
		gzip, _ = pgzip.NewWriterLevel(out, Level) // the level is valid
	}
	if err := gzip.SetConcurrency(block, min(runtime.GOMAXPROCS(0)+1, maxWorkers)); err != nil {
		return err
	}
	gzip.ModTime = time.Unix(0, 0)
	if err := cmp.Or(write(gzip), gzip.Close()); err != nil {
		return err
	}
	idleGzips.Put(gzip)
	return nil
}

// Deflate writes the piece of what write produces.
func Deflate(out io.Writer, write func(io.Writer) error) (sum Sum, err error) {
	body := &gzipBody{out: out, skip: len(gzipHeader)}
	err = Gzip(body, Block, func(gzip *pgzip.Writer) error {
		if err := cmp.Or(write(io.MultiWriter(gzip, &sum)), gzip.Flush()); err != nil {
			return err
		}
		body.out = io.Discard // What follows would end the stream.
		return nil
	})
	return sum, err
}

// gzipBody drops the header, as the parallel compressor writes only gzip.
type gzipBody struct {
	out  io.Writer
	skip int
}

func (b *gzipBody) Write(p []byte) (int, error) {
	skipped := min(b.skip, len(p))
	b.skip -= skipped
	n, err := b.out.Write(p[skipped:])
	return skipped + n, err
}
