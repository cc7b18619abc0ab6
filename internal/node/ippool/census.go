package ippool

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// census is the cluster's pods and nodes. It is read after the Ledger, so it has the pod of every ADD in that.
type census struct {
	pods map[string]kube.Pod
	// reachable has every node.
	reachable map[string]bool
}

// takeCensus needs an admin's credentials. The pages of a list are of one moment, and it fails if one is missing.
func takeCensus(ctx context.Context, admin *kube.Client) (*census, error) {
	pods, err := admin.PodsByID(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := kube.List[kube.Node](ctx, admin, kube.Nodes, nil)
	if err != nil {
		return nil, err
	}
	c := &census{pods, map[string]bool{}}
	for _, node := range nodes {
		c.reachable[node.Metadata.Name] = isReachable(node)
	}
	return c, nil
}

// isReachable is also true for a node that says itself that it is not ready.
func isReachable(node kube.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == "Ready" {
			return condition.Status != "Unknown"
		}
	}
	return false
}

// verdict is why an address may be freed. The zero value keeps it.
type verdict struct {
	reason string
	// doubtful says that the cluster may look so for a moment while the address is in use.
	doubtful bool
}

// judgePod decides for all that is in a pod's name.
func (c *census) judgePod(id string) verdict {
	pod, exists := c.pods[id]
	switch namespace, name, _ := strings.Cut(id, "/"); {
	case namespace == "" || name == "": // Early releases of whereabouts named no pod.
		return verdict{}
	case !exists:
		// A static pod runs on while its mirror is deleted, until its kubelet makes another.
		nodes := c.mirroredBy(id)
		if slices.ContainsFunc(nodes, func(node string) bool { return !c.reachable[node] }) {
			return verdict{}
		}
		return verdict{"the pod is gone", len(nodes) > 0}
	// The control plane fails a lost node's pods unasked, and leaves their containers' states as they were.
	case pod.Finished() && c.reachable[pod.Spec.NodeName] && pod.RunsSince().IsZero():
		// A static pod starts again under the same mirror after a reboot.
		return verdict{"the pod has finished", pod.Metadata.Annotations[mirrorKey] != ""}
	}
	return verdict{}
}

const mirrorKey = "kubernetes.io/config.mirror"

// MayBeStatic reports whether a pod has a name that the node's kubelet would give a static pod.
func MayBeStatic(pod, node string) bool { return strings.HasSuffix(pod, "-"+node) }

// mirroredBy lists the nodes on which a static pod would have that name.
func (c *census) mirroredBy(id string) (nodes []string) {
	for node := range c.reachable {
		if MayBeStatic(id, node) {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// judgeEntry also frees what an earlier pod of the same name has left on another network or interface.
// Only its reservation's age shows that.
func (c *census) judgeEntry(e entry, reservations []reservation) verdict {
	if v := c.judgePod(e.Pod); v.reason != "" {
		return v
	}
	older := slices.ContainsFunc(reservations, func(r reservation) bool {
		return r.books(e) && r.Metadata.Created.Before(c.pods[e.Pod].Metadata.Created)
	})
	// A new sandbox has its address before the pod's status says so.
	if older && c.lacks(e.Pod, func(name string, address netip.Addr) bool {
		return address == e.address || (name == e.Interface || name == "" || e.Interface == "") &&
			(!address.IsValid() || e.subnet.Contains(address))
	}) {
		return verdict{"the pod is gone, and the new one of its name does not have the address", true}
	}
	return verdict{}
}

// judgeStranded is for a reservation with no entry. If its pool was deleted, it is all that protects the address.
func (c *census) judgeStranded(r reservation) verdict {
	if v := c.judgePod(r.Spec.Pod); v.reason != "" {
		return v
	}
	if c.lacks(r.Spec.Pod, func(name string, address netip.Addr) bool {
		return address.IsValid() && r.isFor(address) || !address.IsValid() && (name == r.Spec.Interface || name == "")
	}) {
		return verdict{reason: "no pool has the address, and neither does the pod"}
	}
	return verdict{}
}

// lacks reports whether a pod runs, and Multus has listed its interfaces with no address that matches.
// An interface that has none is tried with the zero value.
func (c *census) lacks(id string, matches func(name string, address netip.Addr) bool) bool {
	pod := c.pods[id]
	var attached []struct {
		Interface string
		IPs       []string
	}
	err := json.Unmarshal([]byte(pod.Metadata.Annotations[device.NetworkStatusAnnotation]), &attached)
	if err != nil || len(attached) == 0 || pod.Status.Phase != "Running" || !c.reachable[pod.Spec.NodeName] {
		return false
	}
	for _, a := range attached {
		if len(a.IPs) == 0 {
			a.IPs = []string{""}
		}
		if slices.ContainsFunc(a.IPs, func(ip string) bool { return matches(a.Interface, cniconf.ParseIP(ip)) }) {
			return false
		}
	}
	return true
}

// Held is an address that is kept because its pod's node cannot be reached.
type Held struct {
	Address netip.Addr `json:"address"`
	Pool    string     `json:"pool"`
	Pod     string     `json:"pod"`
	Node    string     `json:"node"`
}

// Held needs an admin's credentials.
func (l *Ledger) Held(ctx context.Context, admin *kube.Client) ([]Held, error) {
	held := []Held{}
	if len(l.entries) == 0 {
		return held, nil
	}
	c, err := takeCensus(ctx, admin)
	if err != nil {
		return nil, err
	}
	for _, e := range l.entries {
		nodes := c.mirroredBy(e.Pod)
		if pod, exists := c.pods[e.Pod]; exists {
			nodes = []string{pod.Spec.NodeName}
		}
		if i := slices.IndexFunc(nodes, func(node string) bool { return node != "" && !c.reachable[node] }); i >= 0 {
			held = append(held, Held{e.address, e.pool, e.Pod, nodes[i]})
		}
	}
	return held, nil
}
