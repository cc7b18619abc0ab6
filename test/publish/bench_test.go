package publish

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/podman"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

const (
	craneCommand = "github.com/google/go-containerregistry/cmd/crane@v0.20.3"
	baseLayers   = 10
	baseMB       = 210
)

// randomLayer is gzip that stores its data as it is, which podman unpacks faster
// than any real layer.
func randomLayer(seed string, megabytes int) (layer v1.Layer, diffID v1.Hash) {
	var key [32]byte
	copy(key[:], seed)
	var compressed bytes.Buffer
	zipper, hash := testenv.Value(gzip.NewWriterLevel(&compressed, gzip.NoCompression)), sha256.New()
	archive, random := tar.NewWriter(io.MultiWriter(zipper, hash)), rand.NewChaCha8(key)
	const size = 100_000
	for i := range megabytes * 1_000_000 / size {
		testenv.Value(0, archive.WriteHeader(&tar.Header{
			Name: fmt.Sprintf("usr/share/%s/%d", seed, i), Mode: 0o644, Size: size,
		}))
		testenv.Value(io.CopyN(archive, random, size))
	}
	testenv.Value(0, errors.Join(archive.Close(), zipper.Close()))
	return static.NewLayer(compressed.Bytes(), types.DockerLayer), v1.Hash{
		Algorithm: "sha256", Hex: hex.EncodeToString(hash.Sum(nil)),
	}
}

// sentLayer stands for a layer that the registry has, so that one is in memory at a time.
type sentLayer struct {
	v1.Layer
	digest, diffID v1.Hash
	size           int64
}

func (l sentLayer) Digest() (v1.Hash, error) { return l.digest, nil }
func (l sentLayer) DiffID() (v1.Hash, error) { return l.diffID, nil }
func (l sentLayer) Size() (int64, error)     { return l.size, nil }

func pushBase(b *testing.B, repository string, megabytes int) string {
	var layers []v1.Layer
	for i := range baseLayers {
		layer, diffID := randomLayer(fmt.Sprintf("%d-%d", megabytes, i), megabytes/baseLayers)
		testenv.Must(b, crane.Upload(layer, repository))
		layers = append(layers, sentLayer{
			static.NewLayer(nil, types.DockerLayer), testenv.Value(layer.Digest()), diffID, testenv.Value(layer.Size()),
		})
	}
	return registry.Push(b, repository+":1", registry.BaseImage(runtime.GOARCH, layers...))
}

// cost is what some commands took, one after the other.
type cost struct {
	seconds, cpuSeconds, peakMB, readMB float64
}

// megabytesRead counts files and sockets, for this process and the children that it has waited for.
func megabytesRead(b *testing.B) (total float64) {
	testenv.Value(fmt.Sscanf(testenv.ReadFile(b, "/proc/self/io"), "rchar: %f", &total))
	return total / 1e6
}

func measure(b *testing.B, commands ...*exec.Cmd) (total cost) {
	// A child's own rusage would count this process's memory.
	peak := filepath.Join(b.TempDir(), "peak")
	// Else the registry's first fsync would pay for what the other tool wrote.
	syscall.Sync()
	for _, cmd := range commands {
		cmd, started := testenv.Wrap(cmd, "time", "--format=%M", "--output="+peak), time.Now()
		before := megabytesRead(b)
		testenv.Output(b, cmd)
		total.readMB += megabytesRead(b) - before
		total.seconds += time.Since(started).Seconds()
		total.cpuSeconds += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
		total.peakMB = max(total.peakMB,
			testenv.Value(strconv.ParseFloat(strings.TrimSpace(testenv.ReadFile(b, peak)), 64))*1024/1e6)
	}
	return total
}

func median(costs []cost) cost {
	middle := func(field func(cost) float64) float64 {
		return field(slices.SortedFunc(slices.Values(costs),
			func(a, b cost) int { return cmp.Compare(field(a), field(b)) })[len(costs)/2])
	}
	return cost{
		middle(func(c cost) float64 { return c.seconds }),
		middle(func(c cost) float64 { return c.cpuSeconds }),
		middle(func(c cost) float64 { return c.peakMB }),
		middle(func(c cost) float64 { return c.readMB }),
	}
}

// compare runs two measurements alternately, and returns the median of each.
func compare(rounds int, ours, theirs func() cost) (cost, cost) {
	var first, second []cost
	for range rounds {
		first, second = append(first, ours()), append(second, theirs())
	}
	return median(first), median(second)
}

func reportAlone(b *testing.B, ours cost) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.seconds, "netlayer-s")
	b.ReportMetric(ours.peakMB, "netlayer-MB")
}

func reportRatio(b *testing.B, peer string, ours, theirs cost) {
	reportAlone(b, ours)
	b.ReportMetric(theirs.seconds, peer+"-s")
	b.ReportMetric(theirs.seconds/ours.seconds, "times-as-fast")
	b.ReportMetric(theirs.cpuSeconds/ours.cpuSeconds, "times-less-CPU")
}

// benchSite is a site whose base is in the registry, and whose caches are warm.
type benchSite struct {
	*site
	host         string
	repositories int
}

func newBenchSite(b *testing.B) *benchSite {
	testenv.Tools(b, "time")
	host := startDockerRegistry(b, "", "")
	t := &benchSite{site: newSite(b, pushBase(b, host+"/os", baseMB)), host: host}
	t.publish(plainHTTP, t.newRepository())
	return t
}

// newRepository names a repository that has no blob yet.
func (t *benchSite) newRepository() string {
	t.repositories++
	return fmt.Sprintf("%s/site%d:1", t.host, t.repositories)
}

func (t *benchSite) timePublish(b *testing.B, destination string) cost {
	return measure(b, t.command(plainHTTP, destination))
}

// timePodman leaves out netlayer build, which that route needs as well.
func (t *benchSite) timePodman(b *testing.B, p *podman.Podman, destination string) cost {
	return measure(b, podmanOnline(p, "build", "--tag", destination, filepath.Join(t.dir, "out")),
		podmanOnline(p, "push", destination))
}

// Each part runs once, whatever -benchtime says, and takes the median of its own rounds.
func BenchmarkPublish(b *testing.B) {
	t := newBenchSite(b)
	testenv.Output(b, t.netlayer("build"))

	b.Run("podman", func(b *testing.B) {
		ours, theirs := compare(3,
			func() cost { return t.timePublish(b, t.newRepository()) },
			func() cost { return t.timePodman(b, podman.New(b), t.newRepository()) })
		reportRatio(b, "podman", ours, theirs)
	})

	b.Run("crane", func(b *testing.B) {
		install, layer := exec.Command("go", "install", craneCommand), filepath.Join(b.TempDir(), "layer.tar.gz")
		install.Env = append(os.Environ(), "GOBIN="+filepath.Dir(layer))
		testenv.Output(b, install)
		testenv.Run(b, "sh", "-ec",
			`cd "$1/out/rootfs"; tar -czf "$2" -C multus usr -C ../plugins usr -C ../node usr -C ../networks usr`,
			"sh", t.dir, layer)
		ours, theirs := compare(5,
			func() cost { return t.timePublish(b, t.newRepository()) },
			func() cost {
				return measure(b, exec.Command(filepath.Join(filepath.Dir(layer), "crane"), "append", "--base", t.base,
					"--new_layer", layer, "--new_tag", t.newRepository()))
			})
		reportRatio(b, "crane", ours, theirs)
	})

	b.Run("edit", func(b *testing.B) {
		p, published, built, vlan := podman.New(b), t.newRepository(), t.newRepository(), 100
		t.timePublish(b, published)
		t.timePodman(b, p, built)
		ours, theirs := compare(5,
			func() cost {
				vlan++
				t.editNetwork(vlan)
				testenv.Output(b, t.netlayer("build"))
				return t.timePublish(b, published)
			},
			func() cost { return t.timePodman(b, p, built) })
		reportRatio(b, "podman", ours, theirs)
	})

	b.Run("ten-times-the-base", func(b *testing.B) {
		large := newSite(b, pushBase(b, t.host+"/large", 10*baseMB))
		onLarge, onSmall := compare(5,
			func() cost { return measure(b, large.command(plainHTTP, t.newRepository())) },
			func() cost { return t.timePublish(b, t.newRepository()) })
		reportAlone(b, onLarge)
		b.ReportMetric(onLarge.seconds/onSmall.seconds, "times-the-time")
		b.ReportMetric(onLarge.peakMB/onSmall.peakMB, "times-the-memory")
	})

	b.Run("layers-not-yet-compressed", func(b *testing.B) {
		s := newSite(b, t.base)
		s.useOwnCache()
		reportAlone(b, measure(b, s.command(plainHTTP, t.newRepository())))
	})
}

// released builds a release for this machine, and returns the netlayer in its archive.
func released(b *testing.B) string {
	testenv.Tools(b, "make", "tar")
	dir := b.TempDir()
	testenv.Run(b, "make", "-C", testenv.Repo(b), "release", "VERSION=v1.0.0",
		"RELEASE_FLAGS=-targets linux/"+runtime.GOARCH+" -o "+filepath.Join(dir, "dist"))
	testenv.Run(
		b,
		"tar",
		"-C",
		dir,
		"-xf",
		filepath.Join(dir, "dist", "netlayer_1.0.0_linux_"+runtime.GOARCH+".tar.gz"),
	)
	return filepath.Join(dir, "netlayer")
}

// A fresh runner has the release, and neither Go nor a cache. podman has not pulled the base.
func BenchmarkFreshRunner(b *testing.B) {
	t := newBenchSite(b)
	t.binary = released(b)
	for _, c := range []struct{ name, plugins string }{
		{"defaults", ""},
		{"portmap", `"portmap"`},
		{"whereabouts", `"whereabouts"`},
		{"three-more-plugins", `"portmap", "sbr", "vlan"`},
		{"three-more-and-whereabouts", `"portmap", "sbr", "vlan", "whereabouts"`},
	} {
		b.Run(c.name, func(b *testing.B) {
			t.write("netlayer.toml", "plugins = ["+c.plugins+"]\n"+specText("factory", t.base, 10))
			testenv.Output(b, t.netlayer("build"))
			ours, theirs := compare(3,
				func() cost {
					cmd := t.command(plainHTTP, t.newRepository())
					return measure(b, testenv.Wrap(cmd, "env", "PATH=", "NETLAYER_CACHE="+b.TempDir()))
				},
				func() cost { return t.timePodman(b, podman.New(b), t.newRepository()) })
			reportRatio(b, "podman", ours, theirs)
		})
	}
}

// From source, the very first run downloads and compiles the binaries. Its memory is the compiler's.
func BenchmarkFirstPublish(b *testing.B) {
	t := newBenchSite(b)
	t.env = append(t.env, "NETLAYER_CACHE="+b.TempDir(), "GOCACHE="+b.TempDir(), "GOMODCACHE="+b.TempDir())
	b.Cleanup(func() {
		// Go makes its modules read-only.
		clean := exec.Command("go", "clean", "-modcache")
		clean.Env = append(os.Environ(), t.env...)
		testenv.Output(b, clean)
	})
	reportAlone(b, t.timePublish(b, t.newRepository()))
}
