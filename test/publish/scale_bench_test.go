package publish

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// reportScale gives the larger case's cost, and its ratios to the smaller's.
func reportScale(b *testing.B, large, small cost) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(small.cpuSeconds, "small-CPU-s")
	b.ReportMetric(large.cpuSeconds, "large-CPU-s")
	b.ReportMetric(large.peakMB, "large-MB")
	b.ReportMetric(large.cpuSeconds/small.cpuSeconds, "times-the-CPU")
	b.ReportMetric(large.readMB/small.readMB, "times-the-bytes-read")
}

// BenchmarkSites publishes one spec with a table, each time to a new repository.
func BenchmarkSites(b *testing.B) {
	t := newBenchSite(b)
	fleet := func(b *testing.B, sites int) func() cost {
		s := newSite(b, t.base)
		s.writeFleet(sites)
		s.publish(plainHTTP, t.newRepository())
		return func() cost { return measure(b, s.command(plainHTTP, t.newRepository())) }
	}
	for _, sites := range [][2]int{{400, 1}, {4000, 400}} {
		b.Run(fmt.Sprintf("%d-against-%d", sites[0], sites[1]), func(b *testing.B) {
			large, small := compare(7, fleet(b, sites[0]), fleet(b, sites[1]))
			reportScale(b, large, small)
		})
	}
}

// specs is a directory of specs that extend one, and differ in a VLAN.
type specs struct {
	*site
	files []string
}

func newSpecs(b *testing.B, base string, n int, common string) specs {
	s := specs{site: newSite(b, base)}
	s.write("netlayer.toml", common+specText("factory", base, 10))
	for i := range n {
		s.files = append(s.files, fmt.Sprintf("sites/%d.toml", i))
		s.write(s.files[i], fmt.Sprintf(
			"extends = \"../netlayer.toml\"\nname = \"s%d\"\n[[network]]\nname = \"cameras\"\nvlan = %d\n", i, 2+i))
	}
	return s
}

// measure runs a command line, in which SPECS stands for the specs.
func (s specs) measure(b *testing.B, line string) cost {
	args := strings.Fields(line)
	at := slices.Index(args, "SPECS")
	return measure(b, s.netlayer(slices.Replace(args, at, at+1, s.files...)...))
}

// BenchmarkSpecs compares 200 specs with one, for each command that takes several.
func BenchmarkSpecs(b *testing.B) {
	t := newBenchSite(b)
	const (
		shared  = "lock = \"fleet.lock\"\n"
		publish = "publish " + plainHTTP + " SPECS "
		lock    = "lock " + plainHTTP + " SPECS"
	)
	for _, c := range []struct {
		name, common, line string
		// again measures a run that finds its work done.
		again bool
	}{
		{"one-repository", "", publish + t.host + "/NEW:{name}", false},
		{"one-repository-again", "", publish + t.host + "/NEW:{name}", true},
		{"a-repository-each", "", publish + t.host + "/NEW/{name}:1", false},
		{"a-repository-each-again", "", publish + t.host + "/NEW/{name}:1", true},
		{"directory", "", publish + "oci:made:{name}", false},
		{"directory-again", "", publish + "oci:made:{name}", true},
		{"check", "", "check SPECS", false},
		{"one-lock", shared, lock, false},
		{"a-lock-each", "", lock, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			run := func(n int) func() cost {
				s, line := newSpecs(b, t.base, n, c.common), ""
				fresh := func() cost {
					for _, pattern := range []string{"made", "*.lock", "sites/*.lock"} {
						for _, path := range testenv.Value(filepath.Glob(filepath.Join(s.dir, pattern))) {
							testenv.Must(b, os.RemoveAll(path))
						}
					}
					t.repositories++
					line = strings.Replace(c.line, "NEW", fmt.Sprint("fleet", t.repositories), 1)
					return s.measure(b, line)
				}
				if !c.again {
					return fresh
				}
				fresh()
				return func() cost { return s.measure(b, line) }
			}
			many, one := compare(3, run(200), run(1))
			reportScale(b, many, one)
		})
	}
	b.Run("4000-against-200", func(b *testing.B) {
		const line = publish + "oci:made:{name}"
		reportScale(b, newSpecs(b, t.base, 4000, "").measure(b, line), newSpecs(b, t.base, 200, "").measure(b, line))
	})
}
