package device

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

const namespaceManifest = `apiVersion: v1
kind: Namespace
metadata:
  name: ` + Namespace + `
  labels: {pod-security.kubernetes.io/enforce: restricted}
`

// podManifest needs nothing of its image but a command that keeps running. The variable marks its process.
const podManifest = `apiVersion: v1
kind: Pod
metadata:
  name: %[1]s
  annotations: {k8s.v1.cni.cncf.io/networks: %[2]q}
spec:
  nodeName: %[3]q
  tolerations: [{operator: Exists}]
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 2
  containers:
    - name: main
      image: %[4]q
      imagePullPolicy: IfNotPresent
      env: [{name: ACCEPTANCE_POD, value: %[1]s}]
      resources: {limits: %[5]s}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1001
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
`

// Request is one entry of a pod's networks annotation.
type Request struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	IPs       []string `json:"ips,omitempty"`
	MAC       string   `json:"mac,omitempty"`
	// DefaultRoute has the gateways that are to replace the primary network's.
	DefaultRoute []string `json:"default-route,omitempty"`
	// Resource, if set, is one of which the pod requests a device for this network.
	Resource string `json:"-"`
}

// RequestFor asks for the network namespace/name.
func RequestFor(id string) Request {
	namespace, name, _ := strings.Cut(id, "/")
	return Request{Namespace: namespace, Name: name}
}

func (r Request) id() string { return r.Namespace + "/" + r.Name }

type pod struct {
	requests []Request
	// pid is the container's first process, as of the last wait for it.
	pid string
}

// requestIndex is a network's place among those that the pod asks for, or -1.
func (p *pod) requestIndex(network string) int {
	return slices.IndexFunc(p.requests, func(r Request) bool { return r.id() == network })
}

func (p *pod) request(network string) Request { return p.requests[p.requestIndex(network)] }

func (p *pod) ifName(network string) string { return fmt.Sprint("net", p.requestIndex(network)+1) }

// Pods runs the suite's pods on the device. It looks into them from the device's side, with the device's tools.
type Pods struct {
	*Shell
	Cluster     *Cluster
	image, node string
	pods        map[string]*pod
	// ended has the containers that the API showed as running when they were not, as it does just after a boot.
	ended map[string]bool
}

// NewPods takes the image of every pod.
func NewPods(shell *Shell, cluster *Cluster, image string) *Pods {
	return &Pods{Shell: shell, Cluster: cluster, image: image, pods: map[string]*pod{}, ended: map[string]bool{}}
}

func (s *Shell) bootID() (string, error) {
	id, err := s.Try("cat /proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(id), err
}

// findNode also shows that the kubeconfig and SSH lead to the same device.
func (p *Pods) findNode(t *testing.T) error {
	t.Helper()
	bootID, err := p.bootID()
	if err != nil {
		return err
	}
	nodes := p.Cluster.List(t, nodesPath)
	for name, node := range nodes {
		if node.Status.NodeInfo.BootID == bootID {
			p.node = name
			return nil
		}
	}
	return fmt.Errorf("none of the nodes %v has the device's boot ID; is the kubeconfig that of its cluster?",
		slices.Sorted(maps.Keys(nodes)))
}

// CreatePod does not wait for the pod.
func (p *Pods) CreatePod(t *testing.T, name string, requests ...Request) {
	t.Helper()
	if p.node == "" {
		WaitFor(t, p.timeout, "the cluster has the device", func() error { return p.findNode(t) })
	}
	var annotation []byte
	if len(requests) > 0 {
		annotation = testenv.Value(json.Marshal(requests))
	}
	limits := map[string]int{}
	for _, request := range requests {
		if request.Resource != "" {
			limits[request.Resource]++
		}
	}
	manifest := fmt.Sprintf(podManifest, name, annotation, p.node, p.image, testenv.Value(json.Marshal(limits)))
	p.Cluster.create(t, "/api/v1/namespaces", namespaceManifest)
	p.Cluster.create(t, PodsPath, manifest)
	p.pods[name] = &pod{requests: requests}
}

// HasPod reports whether the pod was created, and not deleted since.
func (p *Pods) HasPod(name string) bool { return p.pods[name] != nil }

// deleteLater deletes pods at the end of a scenario, unless it failed and they may tell why.
func (p *Pods) deleteLater(t *testing.T, names ...string) {
	t.Cleanup(func() {
		if !t.Failed() {
			p.DeletePods(t, names...)
		}
	})
}

// DeletePods waits until the kubelet has torn the pods down, with no force.
func (p *Pods) DeletePods(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		p.Cluster.Delete(t, PodsPath+"/"+name)
		delete(p.pods, name)
	}
	WaitFor(t, p.timeout, fmt.Sprint(names, " are gone"), func() error {
		objects := p.Cluster.List(t, PodsPath)
		for _, name := range names {
			if _, ok := objects[Namespace+"/"+name]; ok {
				return fmt.Errorf("%s is terminating", name)
			}
		}
		return nil
	})
}

// Process finds the first process of the pod's container, and returns "" if there is none.
func (p *Pods) Process(name string) (pid string, err error) {
	// grep also fails for each process that ends meanwhile.
	out, err := p.Try(`for file in $(grep -slzx ACCEPTANCE_POD=` + name + ` /proc/[0-9]*/environ || true); do
		if grep -qs '^NSpid:.*[[:blank:]]1$' "${file%environ}status"; then echo "$file"; fi; done`)
	pid, _, _ = strings.Cut(strings.TrimPrefix(out, "/proc/"), "/")
	return pid, err
}

// Running lists the pods that have a process now, whatever the API says of them.
func (p *Pods) Running(t *testing.T) (names []string) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(p.pods)) {
		pid, err := p.Process(name)
		testenv.Must(t, err)
		if p.pods[name].pid = pid; pid != "" {
			names = append(names, name)
		}
	}
	return names
}

// WaitForPods waits until each pod's container runs in this boot.
func (p *Pods) WaitForPods(t *testing.T, names ...string) {
	t.Helper()
	waiting := slices.Clone(names)
	WaitFor(t, p.timeout, fmt.Sprint(names, " run"), func() error {
		objects := p.Cluster.List(t, PodsPath)
		for ; len(waiting) > 0; waiting = waiting[1:] {
			if err := p.checkRuns(t, waiting[0], objects); err != nil {
				return fmt.Errorf("%s: %w; its events are:\n%s", waiting[0], err, p.eventLog(t, waiting[0]))
			}
		}
		return nil
	})
}

// checkRuns replaces a pod as a controller would, since a graceful shutdown ends pods for good, and a datastore
// that was restored may not know them.
func (p *Pods) checkRuns(t *testing.T, name string, objects map[string]Object) (err error) {
	t.Helper()
	object, exists := objects[Namespace+"/"+name]
	if !exists || object.hasEnded() {
		t.Logf("%s is created again, as its phase is %q", name, object.Status.Phase)
		requests := p.pods[name].requests
		p.DeletePods(t, name)
		p.CreatePod(t, name, requests...)
		return errors.New("it had ended")
	}
	statuses := object.Status.ContainerStatuses
	if len(statuses) == 0 || statuses[0].State.Running == nil || p.ended[statuses[0].ContainerID] {
		return errors.New("its container does not run")
	}
	if p.pods[name].pid, err = p.Process(name); err == nil && p.pods[name].pid == "" {
		p.ended[statuses[0].ContainerID] = true
		return errors.New("its container has ended")
	}
	return err
}

func (p *Pods) eventLog(t *testing.T, name string) (log string) {
	t.Helper()
	events := slices.SortedFunc(maps.Values(p.Cluster.Events(t, name)),
		func(a, b Object) int { return a.LastTimestamp.Compare(b.LastTimestamp) })
	for _, event := range events[max(0, len(events)-5):] {
		log += "  " + event.Message + "\n"
	}
	return log
}
