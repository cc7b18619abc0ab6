package image

import (
	"io"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/netlayer/netlayer/internal/splice"
	"github.com/netlayer/netlayer/internal/testenv"
)

// A digest must not depend on the buffers that were used, or on what they held before.
func TestSmallBuffersGiveTheSameBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{splice.Block + 1, 0, 9000, smallGzipBlock - 1, smallGzipBlock, smallGzipBlock + 1} {
		text := make([]byte, size)
		for i := range text {
			text[i] = 'a' + byte(random.IntN(4))
		}
		write := func(w io.Writer) error {
			_, err := w.Write(text)
			return err
		}
		got := testenv.Value(compressInMemory(write))
		// Two collections empty a sync.Pool.
		runtime.GC()
		runtime.GC()
		if want := testenv.Value(compress(io.Discard, write)); got.Digest != want.digest || got.diffID != want.diffID {
			t.Errorf("%d bytes: got %s, want %s", size, got.Digest, want.digest)
		}
	}
}
