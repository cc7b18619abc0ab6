package nad_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

func TestEmbeddedNetworksAreNeverBaked(t *testing.T) {
	item := "- " + strings.ReplaceAll(strings.TrimSpace(manifest("lan")), "\n", "\n  ") + "\n"
	for text, want := range map[string]string{
		"kind: Template\nobjects:\n" + item:                        "so is the NAD inside it",
		"kind: ConfigMap\ndata: " + strconv.Quote(item+item):       "so are the 2 NADs inside it",
		"kind: Job\nspec: {args: " + strconv.Quote(item) + "}":     "so is the NAD inside it",
		"extraObjects:\n" + item:                                   "so is the NAD inside it",
		"kind: Role\nrules: [{kind: NetworkAttachmentDefinition}]": "takes only NADs and Namespaces",
	} {
		set, findings := readSpec(t, `manifests = ["f.yaml"]`, map[string]string{"f.yaml": text})
		wantNetworks(t, set)
		if len(findings) != 1 || findings[0].Rule != "manifest-left-out" ||
			!strings.Contains(findings[0].Message, want) {
			t.Errorf("want one warning with %q for\n%s\ngot %v", want, text, findings)
		}
	}
}

func TestWorkloadThatAsksForNoNetworkIsReported(t *testing.T) {
	const pool = "[uplinks.lan]\nmatch = {drivers = ['ice']}\n" +
		"[sriov.fast]\nuplink = 'lan'\nvfs = 2\nresource = 'example.com/vf'\n"
	for body, asks := range map[string]bool{
		"metadata: {labels: {app: multus, networks: a}}":                                false,
		"metadata: {annotations: {prometheus.io/port: '80'}}":                           false,
		"metadata: {annotations: {k8s.v1.cni.cncf.io/networks: ''}}":                    false,
		"metadata: {annotations: {k8s.v1.cni.cncf.io/network-status: '[]'}}":            false,
		"spec: {hostNetwork: true, networks: [{pod: {}}]}":                              false,
		"spec: {containers: [{resources: {limits: {example.com/gpu: 1}}}]}":             false,
		"spec: {containers: [{resources: {limits: {example.com/vf: 1}}}]}":              true,
		"spec: {networks: [{multus: {networkName: a}}]}":                                true,
		"spec: {template: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: a}}}}": true,
		"metadata: {annotations: {v1.multus-cni.io/default-network: a}}":                true,
		"metadata: {annotations: {k8s.v1.cni.cncf.io/network: a}}":                      true,
		"metadata: {annotations: {k8s.cni.cncf.io/networks: a}}":                        true,
		"metadata: {annotations: {networks: a}}":                                        true,
		"metadata: {annotations: [{k8s.v1.cni.cncf.io/networks: a}]}":                   true,
		"metadata: {annotations: 'k8s.v1.cni.cncf.io/networks:a'}":                      true,
		"metadata: {labels: {k8s.v1.cni.cncf.io/networks: a}}":                          true,
	} {
		_, findings := readSpec(t, "manifests = ['f.yaml']\n"+pool, map[string]string{"f.yaml": "kind: Job\n" + body})
		warned := len(findings) == 1 && findings[0].Rule == "manifest-left-out"
		if warned == asks || len(findings) > 1 {
			t.Errorf("%s asks: %t, but has %v", body, asks, findings)
		}
	}
}

func TestAliasesInAFilesStringsShareOneLimit(t *testing.T) {
	laughs := "kind: NetworkAttachmentDefinition\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 4 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	text := "kind: ConfigMap\ndata:\n" + strings.Repeat("- "+strconv.Quote(laughs)+"\n", 5)
	_, findings := read(t, map[string]string{"f.yaml": text}, "f.yaml")
	wantFindings(t, findings, "f.yaml:7:3 warning input-limit")
}

// The time for each NAD must not grow with their number.
func BenchmarkNetworksInOneString(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		text := "kind: ConfigMap\ndata: " + strconv.Quote(strings.Repeat("---\n"+manifest("lan"), count))
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				options := nad.Options{Stdin: strings.NewReader(text)}
				set, _ := nad.FromPaths(b.Context(), &source.Files{}, []string{"-"}, options)
				if len(set.Networks) != count {
					b.Fatalf("found %d networks", len(set.Networks))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/NAD")
		})
	}
}
