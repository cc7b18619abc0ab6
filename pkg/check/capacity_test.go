package check_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func podOnNode(name, node string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: "+
		"{k8s.v1.cni.cncf.io/networks: a}}, spec: {nodeName: %s}}\n", name, node)
}

func TestKustomizationsThatShareANetworkShareItsDevice(t *testing.T) {
	for node, want := range map[string]int{"one": 1, "two": 0} {
		const kustomization = "resources: [all.yaml]"
		findings := run(t, map[string]string{
			"net.yaml":                 nadText("a", `{"cniVersion":"1.0.0","type":"host-device","device":"eth1"}`),
			"oven/kustomization.yaml":  kustomization,
			"oven/all.yaml":            podOnNode("oven", "one"),
			"press/kustomization.yaml": kustomization,
			"press/all.yaml":           podOnNode("press", node),
		})
		if len(findings) != want || want > 0 && findings[0].Rule != "device-taken" {
			t.Errorf("on the nodes one and %s, want %d device-taken, got:%s", node, want, lines(findings))
		}
	}
}

func TestPoolsAgreeWithCountingEachAddress(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		first, hole := 1+random.IntN(20), 4*random.IntN(8)
		last := first + 4 + random.IntN(8)
		free := 0
		for host := first; host <= last; host++ {
			if host < hole || host >= hole+4 {
				free++
			}
		}
		var text strings.Builder
		text.WriteString(nadText("a", fmt.Sprintf(`{"cniVersion":"1.0.0","type":"macvlan","ipam":{`+
			`"type":"whereabouts","range":"10.1.0.%d-10.1.0.%d/24","exclude":["10.1.0.%d/30"]}}`, first, last, hole)))
		pods := 0
		for i := range 1 + random.IntN(4) {
			replicas := random.IntN(6)
			pods += replicas
			fmt.Fprintf(&text, "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s%d}, spec: {replicas: "+
				"%d, template: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: a}}}}}\n", i, replicas)
		}
		if findings := runText(t, text.String()); len(findings) > 0 != (pods > free) {
			t.Fatalf("%d pods on %d addresses give:%s\n%s", pods, free, lines(findings), &text)
		}
	}
}
