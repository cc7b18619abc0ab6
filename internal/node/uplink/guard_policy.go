package uplink

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// request is a pod's request for a whole interface.
type request struct {
	Index int
	// InPlace means that the interface and its routes stay on the node, though the pod gets its frames.
	InPlace bool
}

// requestRecord is the outcome of earlier requests for an interface in this boot.
type requestRecord struct {
	Index int `json:"index"`
	// Needed are the default routes for which it was refused. The kubelet retries
	// forever, and so also while a cable is out or a lease has expired.
	Needed []defaultRoute `json:"needed,omitempty"`
	// InPlace means that a pod has it in place, so that its routes may lead nowhere.
	InPlace bool `json:"inPlace,omitempty"`
}

func (r requestRecord) Key() string { return strconv.Itoa(r.Index) }

var requestRecords = host.Store[requestRecord]{Dir: device.RunDir + "/requests"}

func requestRecordOf(l *link) requestRecord {
	past, _ := requestRecords.Get(requestRecord{Index: l.index}.Key()) // Most have none.
	past.Index = l.index
	return past
}

// admit fails if the node needs the interface. Before it gives up one of several default
// routes it calls lock, which must keep other pods from counting on this one until the plugin has it.
func admit(host device.Host, req request, lock func() error) error {
	links, err := readLinks()
	if err != nil {
		return err
	}
	p := planner{node: &node{links: links}, host: host}
	nic := p.find(func(l *link) bool { return l.index == req.Index })
	if nic == nil {
		return nil
	}
	if err := cmp.Or(p.refuseBonded(nic, req), p.refuseBySpec(nic)); err != nil || p.isUplinkIf(nic, device.Take) {
		return err
	}
	past := requestRecordOf(nic)
	routes := past.Needed
	for _, l := range p.lostWith(nic) {
		routes = append(routes, l.defaultRoutes...)
	}
	if len(routes) == 0 {
		return nil
	}
	if lock != nil {
		if err := lock(); err != nil {
			return err
		}
		return admit(host, req, nil)
	}
	for _, route := range routes {
		if why := p.needs(nic, route, req.InPlace); why != "" {
			if !slices.Contains(past.Needed, route) {
				past.Needed = append(past.Needed, route)
				_ = requestRecords.Put(past) // The refusal stands without it.
			}
			return fmt.Errorf(`no pod may take %s: the node's %s %s default route leaves by it, or did in this boot; `+
				`give the network another interface, or make this one an uplink with if_in_use = "take"`,
				nic.name, why, route.Family)
		}
	}
	return requestRecords.Put(requestRecord{Index: nic.index, InPlace: req.InPlace})
}

// refuseBonded also covers a bond itself, which host-device would switch off before the kernel refuses to move it.
func (p planner) refuseBonded(nic *link, req request) error {
	if nic.isOurBond() && !req.InPlace {
		return fmt.Errorf("no pod may take %s: a bond cannot leave the node; give the network a VLAN on it", nic.name)
	}
	bond := ""
	if master := p.at(nic.master); master.isOurBond() {
		bond = master.name
	}
	for _, u := range p.host.Uplinks {
		// One that has just been plugged in is yet to get the name.
		if named := p.named(u.Name); named == nic || named == nil && slices.Contains(p.matches(u), nic) {
			bond = cmp.Or(bond, p.bondOf(u.Name))
		}
	}
	if bond == "" {
		return nil
	}
	return fmt.Errorf("no pod may take %s: it is a port of the bond %s; "+
		"give the network another interface, or a VLAN on the bond", nic.name, bond)
}

func (p planner) refuseBySpec(nic *link) error {
	for _, l := range slices.Concat(p.lostWith(nic), p.portsOf(nic)) {
		subject := "it"
		if l != nic {
			subject = l.name + ", which would stop working,"
		}
		switch {
		case p.isProtected(l):
			return fmt.Errorf("no pod may take %s: %s is listed under [protected]; give the network another interface",
				nic.name, subject)
		case p.isUplinkIf(l, device.Share):
			return fmt.Errorf("no pod may take %s: %s is an uplink that the node shares; "+
				"give the network another interface, or a VLAN", nic.name, subject)
		}
	}
	return nil
}

func (p planner) isUplinkIf(l *link, inUse device.IfInUse) bool {
	return !l.isVF && slices.ContainsFunc(p.host.Uplinks, func(u device.Uplink) bool {
		return u.IfInUse == inUse && u.Match.Selects(l.identities)
	})
}

// needs says in what way the node depends on a route by nic, or "". Only a route by another cable or
// modem can replace it: a tunnel may run over nic, and a dummy link's route leads nowhere.
func (n *node) needs(nic *link, route defaultRoute, staysInPlace bool) (why string) {
	lost := n.lostWith(nic)
	why = "only"
	for _, port := range n.links {
		if !port.isPort() || !port.carrier || port == nic {
			continue
		}
		for _, l := range n.lostWith(port) {
			if !l.carrier || slices.Contains(lost, l) || requestRecordOf(port).InPlace || requestRecordOf(l).InPlace {
				continue
			}
			for _, other := range l.defaultRoutes {
				if other.Family != route.Family {
					continue
				}
				if why = "preferred"; !staysInPlace || other.Metric < route.Metric {
					return ""
				}
			}
		}
	}
	return why
}

// lostWith lists the link and all that is built on it: VLANs and macvlans, and a bond or bridge that it is a port of.
func (n *node) lostWith(nic *link) []*link {
	lost := []*link{nic}
	for i := 0; i < len(lost); i++ {
		below := lost[i]
		for _, l := range n.links {
			// To the kernel, Open vSwitch's bridges and their ports are all ports of one datapath.
			sameSwitch := below.kind == "openvswitch" && l.kind == "openvswitch" && l.master == 0
			if (l.lower == below.index || l.index == below.master || sameSwitch) && !slices.Contains(lost, l) {
				lost = append(lost, l)
			}
		}
	}
	return lost
}

func (n *node) portsOf(master *link) []*link {
	return slices.DeleteFunc(slices.Clone(n.links), func(l *link) bool { return l.master != master.index })
}
