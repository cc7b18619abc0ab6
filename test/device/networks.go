package device

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
)

// networks puts a pod on each network of the image. The pods stay until the end of the test.
func (s *Suite) networks(t *testing.T) {
	s.ensureImage(t, s.Images.Current)
	l := s.readLayer(t)
	networks := l.networks()
	skipped := reasonsToSkip(networks, s.users(t), s.Disrupt)
	placed := place(slices.DeleteFunc(slices.Clone(networks), func(n network) bool { return skipped[n.id] != "" }))
	var names []string
	for i, members := range placed {
		names = append(names, fmt.Sprint("networks-", i+1))
		var requests []Request
		for _, member := range members {
			requests = append(requests, member.request)
		}
		s.CreatePod(t, names[i], requests...)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			// status finds an interface that did not come back from its pod.
			s.wantStatus(t)
		}
	})
	s.deleteLater(t, names...)
	s.WaitForPods(t, names...)
	// reach has, for each network, scripts that fail unless its gateways answer.
	reach := map[string][]string{}
	for _, n := range networks {
		t.Run(n.id, func(t *testing.T) {
			if skipped[n.id] != "" {
				t.Skip(skipped[n.id])
			}
			var links []Link
			for _, name := range s.PodsOn(n.id) {
				if !slices.Contains(names, name) {
					continue
				}
				if n.pool.VFIO {
					s.wantVFIO(t, name, n)
					continue
				}
				link := s.wantAttached(t, name, n)
				s.wantReported(t, link, n.id)
				if n.hasPool() {
					s.wantVF(t, name, n, link.Device)
				}
				links = append(links, link)
				for _, gateway := range n.gateways(link) {
					if !n.nodeIsGateway() {
						reach[n.id] = append(reach[n.id], link.findsRouterAfresh(gateway))
					}
				}
			}
			if n.needsPeer() {
				s.wantTraffic(t, links[0], links[1])
			}
		})
	}
	for _, uplink := range l.Uplinks {
		if uplink.Bond != nil {
			t.Run("bond/"+uplink.Name, func(t *testing.T) { s.failOver(t, uplink, reach) })
		}
	}
}

// users has the pods of each network, once for each of their interfaces on it.
func (s *Suite) users(t *testing.T) map[string][]string {
	t.Helper()
	users := map[string][]string{}
	for name, pod := range s.Cluster.List(t, "/api/v1/pods") {
		for _, attached := range attachmentsOf(pod) {
			if !pod.hasEnded() {
				users[attached.Name] = append(users[attached.Name], name)
			}
		}
	}
	return users
}

// reasonsToSkip keeps the suite's pods from taking a device or an address that a real pod has, or may want back.
func reasonsToSkip(networks []network, users map[string][]string, disrupt bool) map[string]string {
	reasons, taken := map[string]string{}, map[string]int{}
	for _, n := range networks {
		taken[n.pool.Name] += len(users[n.id])
	}
	for _, n := range networks {
		left := n.pool.VFs - taken[n.pool.Name] - n.pods()
		switch {
		case n.untestable != "":
			reasons[n.id] = n.untestable
		case n.single && len(users[n.id]) > 0:
			reasons[n.id] = "it serves one pod, and " + users[n.id][0] + " has it"
		case n.single && !disrupt:
			reasons[n.id] = "it serves one pod, so it needs -disrupt"
		case n.hasPool() && left < 0:
			reasons[n.id] = "the pool " + n.pool.Name + " has too few free VFs"
		case n.hasPool() && left == 0 && !disrupt:
			reasons[n.id] = "it would empty the pool " + n.pool.Name + ", so it needs -disrupt"
		default:
			taken[n.pool.Name] += n.pods()
		}
	}
	return reasons
}

type member struct {
	network
	request Request
}

// place puts the networks on as few pods as it can, since a small device takes long to start each.
func place(networks []network) (pods [][]member) {
	var chosen byte
	for _, n := range networks {
		requests := slices.Repeat([]Request{n.request()}, n.pods())
		if n.needsAddress() {
			// RFC 2544 keeps this range for tests.
			subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18, chosen, 0}), 24)
			address := subnet.Addr()
			for i := range requests {
				address = address.Next()
				requests[i].IPs = []string{netip.PrefixFrom(address, subnet.Bits()).String()}
			}
			n.subnets = [][]netip.Prefix{{subnet}}
			chosen++
		}
		for _, request := range requests {
			// An ipvlan link has its master's MAC, and host-device would hand a changed one back to the node.
			if n.takesMAC && (n.main.Type == "bridge" || n.main.Type == "macvlan" || n.hasPool()) && !n.single {
				request.MAC = fmt.Sprintf("02:00:00:%02x:%02x:%02x", rand.N(256), rand.N(256), rand.N(256))
			}
			pod := slices.IndexFunc(pods, func(members []member) bool {
				return !slices.ContainsFunc(members, func(m member) bool { return !n.sharesPodWith(m.network) })
			})
			if pod < 0 {
				pod, pods = len(pods), append(pods, nil)
			}
			pods[pod] = append(pods[pod], member{n, request})
		}
	}
	return pods
}
