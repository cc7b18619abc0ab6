package e2e_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// medians runs the commands in turn, so that a busy machine slows them alike.
func medians(b *testing.B, rounds int, commands ...func() *exec.Cmd) []time.Duration {
	b.Helper()
	times := make([][]time.Duration, len(commands))
	for range rounds {
		for i, command := range commands {
			start := time.Now()
			testenv.Must(b, command().Run())
			times[i] = append(times[i], time.Since(start))
		}
	}
	var middle []time.Duration
	for _, all := range times {
		slices.Sort(all)
		middle = append(middle, all[rounds/2])
	}
	return middle
}

func BenchmarkStartup(b *testing.B) {
	dir := testenv.WriteFiles(b, map[string]string{"empty.go": "package main\nfunc main() {}\n"})
	testenv.Output(b, commandIn(dir, "go", "build", "empty.go"))
	binary := testenv.Netlayer(b)
	for b.Loop() {
		times := medians(b, 201,
			func() *exec.Cmd { return exec.Command(binary, "--help") },
			func() *exec.Cmd { return exec.Command(filepath.Join(dir, "empty")) })
		b.ReportMetric(times[0].Seconds()*1e3, "help-ms")
		b.ReportMetric(times[1].Seconds()*1e3, "empty-ms")
		b.ReportMetric(float64(times[0])/float64(2*times[1]+10*time.Millisecond), "help/(2*empty+10ms)")
	}
}

func BenchmarkBuild(b *testing.B) {
	testenv.Tools(b, "gzip", "time")
	out := testenv.Build(b, specHead+bridgeNetwork)
	dir, binary := filepath.Dir(out), testenv.Netlayer(b)
	binaries := glob(b, out, "rootfs", "*", device.BinDir, "*")
	for b.Loop() {
		times := medians(b, 5,
			func() *exec.Cmd { return commandIn(dir, binary, "build") },
			func() *exec.Cmd { return exec.Command("gzip", append([]string{"--stdout", "--force"}, binaries...)...) })
		b.ReportMetric(times[0].Seconds(), "build-s")
		b.ReportMetric(float64(times[0])/float64(times[1]), "build/gzip")
	}

	// A child of this process would start with this process's peak as its own.
	var peak bytes.Buffer
	measured := commandIn(dir, "time", "--format", "%M", binary, "build")
	measured.Stderr = &peak
	testenv.Must(b, measured.Run())
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(peak.String()), 64)
	testenv.Must(b, err)
	b.ReportMetric(kibibytes*1024/1e6, "peak-MB")
}
