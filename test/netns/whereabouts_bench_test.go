//go:build linux

package netns

import (
	"fmt"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

// BenchmarkWhereabouts starts 100 pods at once on whereabouts and on host-local, and reports the ratio of the times.
// In a third burst another node takes an address each second; other-node-s is its longest wait.
func BenchmarkWhereabouts(b *testing.B) {
	const podCount = 100
	requireIsolation(b)
	files := built(b, whereaboutsSpec)
	n := newNode(b, platform.MicroShift)
	n.cluster = cluster.Start(b)
	n.boot(b, files)
	n.revokeGrant(b)
	other := n.installEarlier(b)
	testenv.Value(other.add(b, "first"))
	n.takeOver(b)
	startJournal(b)
	measure := func(network string, meanwhile func(done <-chan struct{}) []string) time.Duration {
		pods := n.newPods(b, podCount, network)
		done, taken := make(chan struct{}), make(chan []string)
		go func() { taken <- meanwhile(done) }()
		failed, took, _ := burst(b, pods)
		close(done)
		if failed > 0 {
			b.Errorf("%d ADDs on %s failed", failed, network)
		}
		wantDistinct(b, pods, <-taken...)
		for _, p := range pods {
			testenv.Must(b, p.del(b))
		}
		return took
	}
	alone := func(<-chan struct{}) []string { return nil }
	for b.Loop() {
		local, ours := measure("local", alone), measure("pooled", alone)
		var longest time.Duration
		measure("pooled", func(done <-chan struct{}) (taken []string) {
			for len(taken) < podCount {
				select {
				case <-done:
					return taken
				case <-time.After(time.Second):
				}
				began := time.Now()
				address, err := other.add(b, fmt.Sprint("other-", len(taken)))
				if err != nil {
					b.Error(err)
				}
				taken, longest = append(taken, address), max(longest, time.Since(began))
			}
			return taken
		})
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(local.Seconds(), "host-local-s")
		b.ReportMetric(ours.Seconds()/local.Seconds(), "x-host-local")
		b.ReportMetric(longest.Seconds(), "other-node-s")
	}
}
