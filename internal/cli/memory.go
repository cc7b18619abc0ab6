package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	largeHeap = 48 << 20
	// leanGrowth is the percentage by which a large heap may grow before it is collected. Go's own is 100.
	leanGrowth = 20
)

// keepLargeHeapLean spends time on collecting only once a check has so much to hold that twice that would matter.
func keepLargeHeapLean(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticks := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if metrics.Read(live); live[0].Value.Uint64() > largeHeap {
			debug.SetGCPercent(leanGrowth)
			return
		}
	}
}
