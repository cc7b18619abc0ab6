package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

// soleDevices names what the network can give to only one interface on a node.
func (n *network) soleDevices() (devices []string) {
	switch p := n.plugins[0]; {
	case n.resource() != "" || p.isTrue("linkInContainer"):
	case p.is("host-device") && len(p.selectors()) > 0:
		key := p.selectors()[0]
		if key == "hwaddr" {
			return []string{strings.ToLower(p.str(key))}
		}
		return []string{p.str(key)}
	case p.is("sriov", "ovs") && p.str("deviceID") != "":
		return []string{p.str("deviceID")}
	case p.is("vlan") && p.str("master") != "" && p.str("vlanId") == "":
		return []string{fmt.Sprintf("VLAN %d of %s", p.integer("vlanId"), p.str("master"))}
	case p.isPassthru():
		return []string{cmp.Or(p.str("master"), defaultLink)}
	case p.is("bond") && !p.isTrue("linksInContainer"):
		for _, link := range p.list("links") {
			if name := (config{link}).str("name"); name != "" {
				devices = append(devices, name)
			}
		}
	}
	return devices
}

// taker is a workload that has taken a device or an address.
type taker struct {
	id  workloadID
	pos source.Position
}

// holding is a device on some nodes.
type holding struct {
	device, cluster string
	on              nodes
	name            string
}

type nodes int

const (
	namedNode nodes = iota
	selectedNodes
	everyNode
	someNode
)

func (c *checker) checkSoleDevices() {
	takers := map[holding]taker{}
	for _, w := range c.workloads {
		own := map[string]use{}
		for _, u := range w.uses {
			reported := false
			for _, device := range u.network.soleDevices() {
				first, isTaken := own[device]
				own[device] = u
				other, isHeld := c.hold(takers, w, u, device)
				// Parts that borrow one network, and name one node, are for one cluster.
				if !isHeld && w.where.node != "" && c.borrowed[u.network.Network] != nil {
					other, isHeld = c.hold(c.whole.takers, w, u, device)
					isHeld = isHeld && other.pos != u.pos
				}
				if !reported && isTaken && first.selection.Node != u.selection.Node {
					reported = true
					certain := !w.unsure && c.inOneCluster(u.pos, u.network.Tree.Pos) &&
						c.inOneCluster(u.pos, first.network.Tree.Pos)
					c.reportf(certain, ruleDeviceTaken, u.pos,
						"%s already gives the pod %s, which serves only one interface, so the pod would not start; "+
							"ask for it once", first.network.ID(), device)
				}
				reported = reported || c.checkSoleDevice(w, u, device, other, isHeld)
			}
		}
	}
}

func (c *checker) checkSoleDevice(w workload, u use, device string, other taker, isHeld bool) (reported bool) {
	const share = "share the link through macvlan"
	id, onOneNode := u.network.ID(), w.where.node != ""
	switch more, cure := w.surge(); {
	case w.count.pods > 1 && onOneNode:
		c.warnf(ruleDeviceTaken, u.pos,
			"%s gives %s to one pod, so a second replica on %s would not start; run one, or %s",
			id, device, w.where.node, share)
	case w.count.pods > 1 && !w.where.apart:
		c.warnf(ruleDeviceTaken, u.pos,
			"%s gives %s to one pod on a node, so a second replica there would not start; "+
				"keep the replicas apart with podAntiAffinity, or %s", id, device, share)
	case isHeld && onOneNode:
		c.warnf(ruleDeviceTaken, u.pos,
			"%s gives %s to one pod, and the workload at %s takes it on %s too, so one of them would not start; %s",
			id, device, other.pos, w.where.node, share)
	case isHeld:
		c.warnf(ruleDeviceTaken, u.pos,
			"%s gives %s to one pod on a node, and the workload at %s takes it too, so where they meet one would "+
				"not start; give them different nodes, or %s", id, device, other.pos, share)
	case more > 0 && (onOneNode || w.count.onEachNode):
		c.warnf(ruleDeviceTaken, u.pos,
			"%s gives %s to one pod, and an update keeps the old pod until the new one runs, so it would never end; %s",
			id, device, cure)
	default:
		return false
	}
	return true
}

// hold records that w takes a device, and finds another workload that takes it on a node where w can run.
func (c *checker) hold(takers map[holding]taker, w workload, u use, device string) (other taker, found bool) {
	if w.count.pods == 0 {
		return taker{}, false
	}
	// Workloads that share one network's file are for one cluster.
	on := func(which nodes, name string) holding {
		return holding{device, c.clusterOf(u.network.Tree.Pos), which, name}
	}
	var takes, meets []holding
	if !w.where.apart {
		takes, meets = append(takes, on(someNode, "")), append(meets, on(everyNode, ""))
	}
	switch where := w.where; {
	case where.node != "":
		// A node's name shows that two files are for one cluster.
		node := holding{device: device, on: namedNode, name: where.node}
		takes, meets = append(takes, node), append(meets, node)
	case where.apart || where.unclear:
	case w.count.onEachNode && where.selector == "":
		takes, meets = append(takes, on(everyNode, "")), append(meets, on(someNode, ""))
	default:
		selected := on(selectedNodes, where.selector)
		takes, meets = append(takes, selected), append(meets, selected)
	}
	for _, key := range meets {
		if first, taken := takers[key]; taken && first.id != w.id() {
			other, found = first, true
		}
	}
	for _, key := range takes {
		if _, taken := takers[key]; !taken && !w.count.passing {
			takers[key] = taker{w.id(), u.pos}
		}
	}
	return other, found
}
