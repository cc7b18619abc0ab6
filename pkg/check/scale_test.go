package check_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/pkg/check"
)

// oneSegment is count networks on one bridge, with subnets that are all apart or all the same.
func oneSegment(count int, overlapping bool) string {
	var text strings.Builder
	for i := range count {
		subnet := fmt.Sprintf("10.%d.%d.0/24", i/256, i%256)
		if overlapping {
			subnet = "10.0.0.0/24"
		}
		text.WriteString(nadText(fmt.Sprint("n", i), `{
      "cniVersion": "1.0.0",
      "type": "bridge",
      "bridge": "br-lab",
      "ipam": { "type": "host-local", "subnet": "`+subnet+`" }
    }`))
	}
	return text.String()
}

func TestOverlapsAreReportedOnceForEachNetwork(t *testing.T) {
	if got := len(runText(t, oneSegment(2000, true))); got != 1999 {
		t.Errorf("2000 networks with one subnet give %d findings, want 1999", got)
	}
	if findings := runText(t, oneSegment(2000, false)); len(findings) > 0 {
		t.Errorf("subnets that are apart give %s", findings[0])
	}
}

func TestOverlapsAgreeWithComparingEveryPair(t *testing.T) {
	type pool struct{ first, last, store int }
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		var pools []pool
		text, clashes := "", map[int]bool{}
		for i := range 2 + random.IntN(5) {
			first := 2 + random.IntN(60)
			p := pool{first, first + random.IntN(20), random.IntN(3)}
			for j, other := range pools {
				if p.store != other.store && p.first <= other.last && other.first <= p.last {
					clashes[i], clashes[j] = true, true
				}
			}
			pools = append(pools, p)
			text += nadText(fmt.Sprint("n", i),
				fmt.Sprintf(`{"cniVersion":"1.0.0","name":"s%d","type":"bridge","ipam":{"type":"host-local",`+
					`"subnet":"10.1.0.0/24","rangeStart":"10.1.0.%d","rangeEnd":"10.1.0.%d"}}`,
					p.store, p.first, p.last))
		}
		findings, linesEach := runText(t, text), strings.Count(nadText("", ""), "\n")
		for _, f := range findings {
			if !clashes[(f.Line-1)/linesEach] {
				t.Fatalf("%v: a false finding: %s", pools, f)
			}
		}
		if len(findings) == 0 && len(clashes) > 0 {
			t.Fatalf("%v: the overlap is missed", pools)
		}
	}
}

// BenchmarkRules compares the rules alone, on 10,000 networks of one segment,
// with parsing their YAML and with the rules on 1,000.
func BenchmarkRules(b *testing.B) {
	for name, overlapping := range map[string]bool{"apart": false, "overlapping": true} {
		b.Run(name, func(b *testing.B) {
			text := oneSegment(10_000, overlapping)
			files, large, _ := readText(b, text)
			smallFiles, small, _ := readText(b, oneSegment(1000, overlapping))
			var parsing, onLarge, onSmall time.Duration
			timed := func(total *time.Duration, work func()) {
				runtime.GC()
				start := time.Now()
				work()
				*total += time.Since(start)
			}
			for b.Loop() {
				timed(&onLarge, func() { check.Run(files, large, nil, nil) })
				timed(&onSmall, func() { check.Run(smallFiles, small, nil, nil) })
				timed(&parsing, func() {
					for decoder := yaml.NewDecoder(strings.NewReader(text)); decoder.Decode(new(yaml.Node)) == nil; {
						continue
					}
				})
			}
			b.ReportMetric(float64(onLarge)/float64(parsing), "x-yaml")
			b.ReportMetric(float64(onLarge)/float64(onSmall), "x-1000")
		})
	}
}
