package check

import (
	"slices"

	"github.com/netlayer/netlayer/pkg/source"
)

// workload is a pod template with what it takes from networks.
type workload struct {
	pod
	count podCount
	where placement
	uses  []use
}

// use is one interface of a workload's pods.
type use struct {
	network   *network
	selection config
	pos       source.Position
}

// workloadID has no kind, as a repository often holds one workload in several forms, and also patches to it.
type workloadID struct {
	namespace, name string
	// unnamed tells apart objects that get their names from the server.
	unnamed *source.Node
}

func (p pod) id() workloadID {
	if p.object.Name == "" {
		return workloadID{unnamed: p.object.Tree}
	}
	return workloadID{namespace: p.object.Namespace, name: p.object.Name}
}

// addWorkload keeps a pod's networks until those of all pods are known.
func (c *checker) addWorkload(p pod, podSpec config, selections []config, attachments []attachment) {
	if len(attachments) == 0 {
		return
	}
	w := workload{pod: p, count: p.count(), where: c.placementOf(podSpec)}
	// A chart may have rules of its own for where pods go.
	w.where.apart = w.where.apart || p.unsure
	for _, a := range attachments {
		w.uses = append(w.uses, use{a.network, selections[a.place], a.pos})
	}
	c.workloads = append(c.workloads, w)
}

// checkCapacity holds what the networks have against the number of pods and nodes.
func checkCapacity(c *checker) {
	if len(c.workloads) == 0 && len(c.demands) == 0 {
		return
	}
	c.onSegments = map[segmentAddress]taker{}
	for _, w := range c.workloads {
		for _, u := range w.uses {
			c.checkRepeatedRequests(w, u)
			c.checkFixedAddress(w, u)
		}
	}
	c.dropDoubtfulUses()
	// Pods that end come last, to meet those that stay whatever the order in the files.
	slices.SortStableFunc(c.workloads, func(a, b workload) int { return a.count.compare(b.count) })
	c.checkSoleDevices()
	c.checkLeasesAcrossNodes()
	c.addAddressDemands()
	c.checkDemands()
}

func (n podCount) compare(other podCount) int {
	switch {
	case n.passing == other.passing:
		return 0
	case n.passing:
		return 1
	}
	return -1
}

// dropDoubtfulUses forgets those where several files define the network, and none is the workload's own.
func (c *checker) dropDoubtfulUses() {
	defined := make(map[networkID]int, len(c.networks))
	for _, n := range c.networks {
		defined[networkID{n.Namespace, n.Name}]++
	}
	for i := range c.workloads {
		c.workloads[i].uses = slices.DeleteFunc(c.workloads[i].uses, func(u use) bool {
			n := u.network
			return defined[networkID{n.Namespace, n.Name}] > 1 && !c.inOneCluster(u.pos, n.Tree.Pos)
		})
	}
}

// clusterOf is equal for places that are certainly in one cluster.
func (c *checker) clusterOf(pos source.Position) string {
	if c.oneCluster {
		return ""
	}
	return pos.File
}
