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
	networks := s.readLayer(t).networks()
	skipped := s.reasonsToSkip(t, networks)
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
	for _, n := range networks {
		t.Run(n.id, func(t *testing.T) {
			if skipped[n.id] != "" {
				t.Skip(skipped[n.id])
			}
			var links []Link
			for _, name := range s.PodsOn(n.id) {
				if slices.Contains(names, name) {
					links = append(links, s.wantAttached(t, name, n))
					s.wantReported(t, links[len(links)-1], n.id)
				}
			}
			if n.needsPeer() {
				s.wantTraffic(t, links[0], links[1])
			}
		})
	}
}

// reasonsToSkip keeps the suite's pods from taking a device or an address that a real pod has, or may want back.
func (s *Suite) reasonsToSkip(t *testing.T, networks []network) map[string]string {
	t.Helper()
	users := map[string]string{}
	for name, pod := range s.Cluster.List(t, "/api/v1/pods") {
		for _, attached := range attachmentsOf(pod) {
			if !pod.hasEnded() {
				users[attached.Name] = name
			}
		}
	}
	reasons := map[string]string{}
	for _, n := range networks {
		switch {
		case n.untestable != "":
			reasons[n.id] = n.untestable
		case n.single && users[n.id] != "":
			reasons[n.id] = "it serves one pod, and " + users[n.id] + " has it"
		case n.single && !s.Disrupt:
			reasons[n.id] = "it serves one pod, so it needs -disrupt"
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
		requests := []Request{RequestFor(n.id)}
		if n.needsPeer() {
			requests = append(requests, requests[0])
		}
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
			if n.takesMAC && (n.main.Type == "bridge" || n.main.Type == "macvlan") && !n.single {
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
