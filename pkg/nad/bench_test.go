package nad_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// oneSegment gives NADs that share a bridge, each with a pool of its own, so that
// every pair is a candidate for a clash.
func oneSegment(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `---
%smetadata:
  name: net-%d
  namespace: plant
spec:
  config: |
    {
      "cniVersion": "1.0.0",
      "name": "net-%[2]d",
      "type": "bridge",
      "bridge": "br-plant",
      "ipam": {
        "type": "host-local",
        "ranges": [[{"subnet": "10.%d.%d.0/24", "gateway": "10.%[3]d.%[4]d.1"}]]
      }
    }
`, header, i, 100+i/256, i%256)
	}
	return text.String()
}

type cost struct{ wall, cpu, bytes float64 }

func (c *cost) add(b *testing.B, work func()) {
	b.Helper()
	now := func() cost {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return cost{
			float64(time.Now().UnixNano()), float64(usage.Utime.Nano() + usage.Stime.Nano()),
			float64(memory.TotalAlloc),
		}
	}
	runtime.GC()
	start := now()
	work()
	end := now()
	c.wall, c.cpu, c.bytes = c.wall+end.wall-start.wall, c.cpu+end.cpu-start.cpu, c.bytes+end.bytes-start.bytes
}

// BenchmarkCheck reads and checks 10,000 NADs, against 1,000 and against
// decoding the same YAML into plain values.
func BenchmarkCheck(b *testing.B) {
	checking := func(text string, count int) func() {
		return func() {
			files := &source.Files{}
			set, findings := nad.FromPaths(b.Context(), files, []string{"-"},
				nad.Options{Stdin: strings.NewReader(text)})
			if findings = check.Run(files, set, nil, findings); len(findings) > 0 || len(set.Networks) != count {
				b.Fatalf("%d networks, findings: %.300v", len(set.Networks), findings[:min(len(findings), 1)])
			}
		}
	}
	smallText, largeText := oneSegment(1000), oneSegment(10000)
	parsing := func() {
		var documents []any
		for decoder := yaml.NewDecoder(strings.NewReader(largeText)); ; {
			var document any
			if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
				runtime.KeepAlive(documents)
				return
			} else if err != nil {
				b.Fatal(err)
			}
			documents = append(documents, document)
		}
	}
	const rounds = 10
	var small, large, parsed cost
	for b.Loop() {
		for range rounds {
			// Ten runs take as long as the large one, and so meet as much noise.
			for range 10 {
				small.add(b, checking(smallText, 1000))
			}
			large.add(b, checking(largeText, 10000))
			parsed.add(b, parsing)
		}
	}
	b.ReportMetric(large.wall/float64(b.N*rounds), "ns/op")
	b.ReportMetric(10*large.wall/small.wall, "time/1000")
	b.ReportMetric(10*large.cpu/small.cpu, "cpu/1000")
	b.ReportMetric(10*large.bytes/small.bytes, "memory/1000")
	b.ReportMetric(large.wall/parsed.wall, "time/yaml")
	b.ReportMetric(large.cpu/parsed.cpu, "cpu/yaml")
}
