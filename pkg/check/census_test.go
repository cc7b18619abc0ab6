package check_test

import (
	"testing"

	"github.com/netlayer/netlayer/pkg/check"
)

func TestWorkloadsAreThoseThatAskForANetwork(t *testing.T) {
	const asks = "{k8s.v1.cni.cncf.io/networks: a}"
	for text, want := range map[string]int{
		"{kind: Pod, metadata: {annotations: " + asks + "}}":                             1,
		"{kind: Pod, metadata: {annotations: {v1.multus-cni.io/default-network: a}}}":    1,
		"{kind: Pod, metadata: {annotations: {k8s.v1.cni.cncf.io/networks: ''}}}":        0,
		"{kind: Pod, metadata: {name: p}}":                                               0,
		"{kind: Service, metadata: {annotations: " + asks + "}}":                         0,
		"{kind: Job, spec: {template: {metadata: {annotations: " + asks + "}}}}":         1,
		"{kind: HelmRelease, spec: {values: {podAnnotations: " + asks + "}}}":            1,
		"{kind: X, spec: [{podAnnotations: " + asks + "}, {annotations: " + asks + "}]}": 1,
		"{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, " +
			"spec: {networks: [{name: a, multus: {networkName: a}}]}}": 1,
		"{kind: Template, objects: [{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, " +
			"spec: {networks: [{name: a, multus: {networkName: a}}]}}]}": 1,
	} {
		if _, set, _ := readText(t, "---\n"+text); check.Workloads(set) != want {
			t.Errorf("%s has %d workloads, want %d", text, check.Workloads(set), want)
		}
	}
}
