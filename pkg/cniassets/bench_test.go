package cniassets

import (
	"compress/gzip"
	"io"
	"os"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

// BenchmarkWarmObtain compares a warm cache, which is verified in full, with gzipping its binaries once.
func BenchmarkWarmObtain(b *testing.B) {
	set := realSet(b, "amd64")
	started := time.Now()
	zipped := gzip.NewWriter(io.Discard)
	for _, asset := range set.Assets() {
		for _, binary := range asset.Binaries {
			content, err := os.ReadFile(binary.Path)
			testenv.Must(b, err)
			_, err = zipped.Write(content)
			testenv.Must(b, err)
		}
	}
	testenv.Must(b, zipped.Close())
	gzipping := time.Since(started)
	for b.Loop() {
		realSet(b, "amd64")
	}
	b.ReportMetric(float64(gzipping)*float64(b.N)/float64(b.Elapsed()), "x-faster-than-gzip")
}
