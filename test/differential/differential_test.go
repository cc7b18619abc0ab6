//go:build linux

package differential

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	seed    = flag.Uint64("seed", 1, "the seed of the generated configs")
	mutants = flag.Int("mutants", 400, "how many mutated configs to run")
)

// trial is a scenario, what check says of it, and what really happens.
type trial struct {
	scenario scenario
	findings source.Findings
	outcome  outcome
}

func (tr *trial) report() string {
	text := "\n  " + tr.scenario.String() + "\n  really: " + tr.outcome.String()
	for _, f := range tr.findings {
		text += "\n  " + f.String()
	}
	return text
}

func (s sample) scenario() scenario {
	return scenario{[]object{clone(s.config)}, list{clone(s.selection)}}
}

func newTrial(t *testing.T, s scenario) *trial {
	files := &source.Files{}
	text := encode(object{"apiVersion": "v1", "kind": "List", "items": s.objects()})
	set, findings := nad.FromPaths(t.Context(), files, []string{"-"}, nad.Options{Stdin: strings.NewReader(text)})
	return &trial{scenario: s, findings: check.Run(files, set, nil, findings)}
}

// runTrials runs several at once, as the plugins spend much of their time waiting for links.
func runTrials(t *testing.T, binDir string, trials []*trial) {
	queue := make(chan *trial)
	var workers sync.WaitGroup
	var broken atomic.Pointer[error]
	for range 6 {
		workers.Go(func() {
			for tr := range queue {
				// Multus gives up on an API that is slow, so on a busy machine only a failure that repeats counts.
				for range 4 {
					var err error
					if tr.outcome, err = runScenario(t.Context(), binDir, tr.scenario); err != nil {
						broken.Store(new(fmt.Errorf("%w%s", err, tr.report())))
					}
					if tr.outcome.failure == "" || tr.findings.Count(source.Error) > 0 && !isTimeout(tr.outcome) {
						break
					}
				}
			}
		})
	}
	for _, tr := range trials {
		queue <- tr
	}
	close(queue)
	workers.Wait()
	if err := broken.Load(); err != nil {
		t.Fatal(*err)
	}
}

// isTimeout goes by the text, which is all that crosses from Multus's process.
func isTimeout(o outcome) bool { return strings.Contains(o.failure, "deadline") }

// runnablePlugins tries the plainest config of each plugin on this kernel.
func runnablePlugins(t *testing.T, binDir string) []string {
	g := generator{Rand: rand.New(rand.NewPCG(0, 0))}
	names := slices.Concat(mainPlugins, metaPlugins, []string{"bridge VLANs"})
	var trials []*trial
	for _, name := range names {
		plugins := list{g.mainPlugin("bridge")}
		switch {
		case slices.Contains(mainPlugins, name):
			plugins[0] = g.mainPlugin(name)
		case slices.Contains(metaPlugins, name):
			plugins = append(plugins, g.metaPlugin(name))
		default:
			plugins[0].(object)["vlan"] = 100
		}
		plugins[0].(object)["ipam"] = object{"type": "host-local", "subnet": "10.60.0.0/24"}
		trials = append(trials,
			newTrial(t, sample{object{"cniVersion": "1.0.0", "plugins": plugins}, object{"name": "lab"}}.scenario()))
	}
	runTrials(t, binDir, trials)
	var runnable []string
	for i, tr := range trials {
		switch {
		case tr.outcome == outcome{}:
			runnable = append(runnable, names[i])
		case slices.Contains([]string{"bridge", "macvlan", "ptp", "host-device", "tuning"}, names[i]):
			t.Fatalf("%s does not run:%s", names[i], tr.report())
		default:
			t.Logf("this kernel cannot run %s: %s", names[i], tr.outcome)
		}
	}
	return runnable
}

// recurses reports whether a plugin is its own IPAM, which would start processes without end.
func (s scenario) recurses() bool {
	return slices.ContainsFunc(s.values("ipam"), func(ipam any) bool {
		return slices.ContainsFunc(slots(ipam), func(at slot) bool {
			name, _ := at.value.(string)
			return strings.EqualFold(at.key, "type") && slices.Contains(mainPlugins, name)
		})
	})
}

func TestAgainstRealPlugins(t *testing.T) {
	binDir := installPlugins(t)
	g := generator{rand.New(rand.NewPCG(*seed, 0)), runnablePlugins(t, binDir)}
	t.Run("generated configs work and pass", func(t *testing.T) { testOriginals(t, binDir, g) })
	t.Run("mutated configs", func(t *testing.T) { testMutants(t, binDir, g) })
	t.Run("rare cases", func(t *testing.T) { testRareCases(t, binDir) })
	t.Run("conflicts between networks", func(t *testing.T) { testConflicts(t, binDir) })
	t.Run("routes", func(t *testing.T) { testRoutes(t, binDir) })
}

func testOriginals(t *testing.T, binDir string, g generator) {
	var trials []*trial
	for range *mutants / 10 {
		trials = append(trials, newTrial(t, g.sample().scenario()))
	}
	runTrials(t, binDir, trials)
	for _, tr := range trials {
		// The generator pays no heed to where a pod's packets go, which testRoutes does.
		findings := slices.DeleteFunc(slices.Clone(tr.findings), func(f source.Finding) bool {
			return slices.Contains([]string{"default-route-taken", "gateway-missing", "dns-ignored"}, f.Rule)
		})
		if len(findings) > 0 || tr.outcome != (outcome{}) {
			t.Error(tr.report())
		}
	}
}

func testMutants(t *testing.T, binDir string, g generator) {
	var trials []*trial
	for len(trials) < *mutants {
		original := g.sample()
		mutant := g.mutate(original)
		if g.oneIn(8) {
			mutant = g.mutate(mutant)
		}
		if s := mutant.scenario(); s.String() != original.scenario().String() && !s.recurses() {
			trials = append(trials, newTrial(t, s))
		}
	}
	runTrials(t, binDir, trials)

	var reported, confirmed, bad, flagged int
	for _, tr := range trials {
		isError, isBad := tr.findings.Count(source.Error) > 0, tr.outcome != outcome{}
		switch {
		case isError && isBad:
			reported, confirmed, bad, flagged = reported+1, confirmed+1, bad+1, flagged+1
		case isError:
			reported++
			t.Errorf("an error on a config that works:%s", tr.report())
		case isBad && len(tr.findings) > 0:
			bad, flagged = bad+1, flagged+1
		case isBad:
			bad++
			t.Logf("missed:%s", tr.report())
		}
	}
	t.Logf("seed %d, %d configs: %d of %d errors really fail or misbehave", *seed, len(trials), confirmed, reported)
	t.Logf("%d of %d that fail or misbehave are flagged (%.1f%%), %d as errors",
		flagged, bad, 100*float64(flagged)/float64(bad), confirmed)
	if bad < len(trials)/4 || flagged*100 < bad*95 {
		t.Errorf("want a quarter of the configs to fail, and 95%% of those flagged")
	}
}

func testConflicts(t *testing.T, binDir string) {
	hostLocal := func(subnet string) object { return object{"type": "host-local", "subnet": subnet} }
	static := object{"type": "static", "addresses": list{object{"address": "10.60.0.2/24"}}}
	for _, tc := range []struct {
		rule       string
		one, other object
	}{
		{"pool-overlap", object{"ipam": hostLocal("10.60.0.0/24")}, object{"ipam": hostLocal("10.60.0.0/25")}},
		{"pool-overlap", object{"ipam": hostLocal("10.60.0.0/24")}, object{"ipam": static}},
		{"pool-overlap", object{"ipam": static}, object{"ipam": static}},
		{
			"", object{"name": "one", "ipam": hostLocal("10.60.0.0/24")},
			object{"name": "one", "ipam": hostLocal("10.60.0.0/24")},
		},
		{"bridge-mtu-conflict", object{"mtu": 1500}, object{"mtu": 9000}},
		{
			"bridge-gateway-conflict", object{"isGateway": true, "ipam": hostLocal("10.60.0.0/24")},
			object{"isGateway": true, "ipam": hostLocal("10.61.0.0/24")},
		},
		{
			"", object{"isGateway": true, "ipam": hostLocal("fd00:1::/64")},
			object{"isGateway": true, "ipam": hostLocal("fd00:2::/64")},
		},
		{
			"master-conflict", object{"type": "macvlan", "master": "lan0", "mode": "passthru"},
			object{"type": "macvlan", "master": "lan0"},
		},
		{
			"master-conflict", object{"type": "host-device", "device": "lan0"},
			object{"type": "macvlan", "master": "lan0"},
		},
		{"", object{"type": "macvlan", "master": "lan0", "mode": "vepa"}, object{"type": "macvlan", "master": "lan0"}},
	} {
		s := scenario{[]object{clone(tc.one), clone(tc.other)}, list{object{"name": "lab"}, object{"name": "shop"}}}
		for _, config := range s.configs {
			if config["cniVersion"] = "1.0.0"; config["type"] == nil {
				config["type"], config["bridge"] = "bridge", "br-lab"
			}
		}
		tr := newTrial(t, s)
		runTrials(t, binDir, []*trial{tr})
		rules := ""
		for _, f := range tr.findings {
			rules += f.Rule
		}
		if rules != tc.rule || (tr.outcome == outcome{}) != (tc.rule == "") {
			t.Errorf("want the rule %q, and a failure only with it:%s", tc.rule, tr.report())
		}
	}
}
