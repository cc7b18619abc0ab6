//go:build linux

package vm

import (
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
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
    - {name: observed, hostPath: {path: /run/observed, type: DirectoryOrCreate}}
  containers:
    - name: main
      image: localhost/busybox:latest
      imagePullPolicy: Never
      volumeMounts: [{name: observed, mountPath: /observed}]
      command:
        - /bin/sh
        - -c
        - "trap exit TERM; { ip -o address; echo end; } >>/observed/$0; sleep inf & wait"
        - %[1]s
`

// createPod asks for a pod with the given value of the networks annotation.
func (n *node) createPod(t *testing.T, name, networks string) {
	t.Helper()
	n.cluster.do(t, http.MethodPost, podsPath, fmt.Sprintf(podManifest, name, networks))
}

// waitForPods waits until each pod's container has started in this boot.
func (n *node) waitForPods(t *testing.T, names ...string) {
	t.Helper()
	waitFor(t, fmt.Sprint(names, " run"), func() error {
		n.qemu.WantRunning(t)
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
	n.waitUntilGone(t, names...)
}

func (n *node) waitUntilGone(t *testing.T, names ...string) {
	t.Helper()
	waitFor(t, fmt.Sprint(names, " are gone"), func() error {
		pods := n.cluster.list(t, podsPath)
		for _, name := range names {
			if _, ok := pods[name]; ok {
				return fmt.Errorf("%s is terminating", name)
			}
		}
		return nil
	})
}

// waitForEvent waits until kubectl describe would show the text for a pod, in this boot.
func (n *node) waitForEvent(t *testing.T, pod, text string) {
	t.Helper()
	waitFor(t, fmt.Sprintf("%s is told %q", pod, text), func() error {
		var others []string
		for _, event := range n.cluster.list(t,
			"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name="+pod) {
			if event.LastTimestamp.After(n.poweredOn) && strings.Contains(event.Message, text) {
				return nil
			}
			others = append(others, event.Message)
		}
		return fmt.Errorf("its events are %q", others)
	})
}

// wantNotStarted fails if a container of the pod has run in this boot.
func (n *node) wantNotStarted(t *testing.T, pod string) {
	t.Helper()
	if seen, err := n.try("cat /run/observed/" + pod); err == nil {
		t.Fatalf("%s has started, with\n%s", pod, seen)
	}
}

// addresses are a pod's global addresses, by interface.
type addresses map[string][]netip.Addr

func parseAddresses(listing string) addresses {
	found := addresses{}
	for _, match := range regexp.MustCompile(`(?m)^\d+: (\w+) +inet6? (\S+)/.* scope global`).
		FindAllStringSubmatch(listing, -1) {
		found[match[1]] = append(found[match[1]], netip.MustParseAddr(match[2]))
	}
	return found
}

// in returns the interface's address in a subnet, which it must have.
func (a addresses) in(t *testing.T, ifName, subnet string) string {
	t.Helper()
	i := slices.IndexFunc(a[ifName], netip.MustParsePrefix(subnet).Contains)
	if i < 0 {
		t.Fatalf("%s has no address in %s: %v", ifName, subnet, a)
	}
	return a[ifName][i].String()
}

// startedWith returns the addresses that a pod's first container of this boot had at its first instruction.
func (n *node) startedWith(t *testing.T, pod string) addresses {
	t.Helper()
	seen := n.sh(t, fmt.Sprintf("until grep -qs '^end' /run/observed/%s; do sleep 1; done; cat /run/observed/%[1]s",
		pod))
	firstStart, _, _ := strings.Cut(seen, "\nend\n")
	return parseAddresses(firstStart)
}

// ping is a line of script that fails unless the pod gets an answer through the interface.
func ping(pod, ifName, address string, flags ...string) string {
	return fmt.Sprintf("%sping -q -c 1 -w 120 -I %s %s %s\n", inPod(pod), ifName, strings.Join(flags, " "), address)
}

// pingFails is a line of script that fails if the pod gets an answer.
func pingFails(pod, ifName, address string) string {
	return fmt.Sprintf("test \"$(%sping -c 1 -w 3 -I %s %s | grep -c ' 0 received')\" = 1\n",
		inPod(pod), ifName, address)
}

// inPod is the start of a command that runs in a pod's network namespace.
func inPod(name string) string {
	return fmt.Sprintf(`nsenter -n -t "$(pgrep -of '^/bin/sh .* wait %s$')" `, name)
}
