//go:build linux

package vm

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"
)

// podManifest's container first writes down the addresses that it starts with.
const podManifest = `apiVersion: v1
kind: Pod
metadata:
  name: %[1]s
  annotations: {k8s.v1.cni.cncf.io/networks: %[2]q}
spec:
  nodeName: edge
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 2
  volumes:
    - {name: witness, hostPath: {path: /run/witness, type: DirectoryOrCreate}}
  containers:
    - name: main
      image: localhost/busybox:latest
      imagePullPolicy: Never
      volumeMounts: [{name: witness, mountPath: /witness}]
      command:
        - /bin/sh
        - -c
        - "trap exit TERM; { ip -o address; echo end; } >>/witness/$0; sleep inf & wait"
        - %[1]s
`

// createPod asks for a pod with the given value of the networks annotation.
func (n *node) createPod(t *testing.T, name, networks string) {
	t.Helper()
	n.cluster.do(t, http.MethodPost, podsPath, fmt.Sprintf(podManifest, name, networks))
}

// ensurePod is createPod for one that an earlier scene may have left.
func (n *node) ensurePod(t *testing.T, name, networks string) {
	t.Helper()
	if _, ok := n.cluster.list(t, podsPath)[name]; !ok {
		n.createPod(t, name, networks)
	}
}

// waitForPods waits until each pod's container has started in this boot.
func (n *node) waitForPods(t *testing.T, names ...string) {
	t.Helper()
	eventually(t, fmt.Sprint(names, " run"), func() error {
		n.qemu.wantAlive(t)
		pods := n.cluster.list(t, podsPath)
		for _, name := range names {
			statuses := pods[name].Status.ContainerStatuses
			if len(statuses) == 0 || statuses[0].State.Running.StartedAt.Before(n.poweredOn.Add(time.Second)) {
				return fmt.Errorf("%s does not", name)
			}
		}
		return nil
	})
}

// deletePods waits until the kubelet has torn the pods down, with no force.
func (n *node) deletePods(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		n.cluster.do(t, http.MethodDelete, podsPath+"/"+name, "")
	}
	eventually(t, fmt.Sprint(names, " are gone"), func() error {
		pods := n.cluster.list(t, podsPath)
		for _, name := range names {
			if _, ok := pods[name]; ok {
				return fmt.Errorf("%s is terminating", name)
			}
		}
		return nil
	})
}

// keepOnly deletes all other pods, since each one slows every boot.
func (n *node) keepOnly(t *testing.T, names ...string) {
	t.Helper()
	pods := n.cluster.list(t, podsPath)
	for _, name := range names {
		delete(pods, name)
	}
	if len(pods) > 0 {
		n.deletePods(t, slices.Sorted(maps.Keys(pods))...)
	}
}

// inPod is the start of a command that runs in a pod's network namespace.
func inPod(name string) string {
	return fmt.Sprintf(`nsenter -n -t "$(pgrep -of '^/bin/sh .* wait %s$')" `, name)
}
