package ippool

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/testenv"
)

// history knows which sandboxes really run. Its two networks have pools of their own and the same addresses,
// so only reservations keep them apart.
type history struct {
	scene
	random *rand.Rand
	pods   map[string]bool
	live   map[string]*sandbox
}

var overlapping = []string{`"range":"10.1.0.0/24"`, `"range":"10.1.0.0/25"`}

func randomHistory(s scene, seed uint64) {
	h := &history{s, rand.New(rand.NewPCG(seed, seed)), map[string]bool{}, map[string]*sandbox{}}
	for i, keys := range overlapping {
		s.createNAD(fmt.Sprint("n", i), keys)
	}
	for range 30 {
		if h.random.IntN(3) > 0 {
			h.step()
		} else {
			h.disturbedSweep()
		}
		h.wantNothingLiveFreed()
	}

	// What is in the name of a pod that runs may be too young to be told from its own.
	s.sweep()
	entries, reservations := s.books()
	for _, booked := range slices.Concat(entries, reservations) {
		if _, pod, _ := strings.Cut(booked, "="); h.live[pod] == nil {
			s.Errorf("%s has leaked", booked)
		}
	}
	for _, pod := range sorted(h.pods) {
		s.forceDelete(podPath(pod))
	}
	s.sweep()
	s.wantBoth("")
}

// step starts or ends one of a few pods, whose names come back.
func (h *history) step() {
	pod := fmt.Sprint("web-", h.random.IntN(4))
	b := h.live[pod]
	if b == nil {
		if h.pods[pod] {
			h.forceDelete(podPath(pod))
		}
		h.createPod(pod, up)
		h.pods[pod] = true
		h.attach(h.newSandbox(pod, fmt.Sprint("net", h.random.IntN(2)), overlapping[h.random.IntN(2)]))
		return
	}
	delete(h.live, pod)
	if h.random.IntN(3) == 0 {
		testenv.Must(h, h.call("DEL", b))
	}
	switch h.random.IntN(4) {
	case 0:
		h.attach(h.newSandbox(pod, b.ifName, b.keys))
	case 1:
		h.ReportStatus(h, podPath(pod), succeeded)
	default:
		h.forceDelete(podPath(pod))
		delete(h.pods, pod)
	}
	h.Logf("%s has ended with %s", b.id, b.addresses)
}

func (h *history) attach(b *sandbox) {
	testenv.Must(h, h.call("ADD", b))
	h.Logf("%+v", *b)
	for _, other := range h.live {
		if other.addresses[0] == b.addresses[0] {
			h.Errorf("%s and %s both have %s", other.pod, b.pod, b.addresses)
		}
	}
	h.live[b.pod] = b
	h.report(b)
}

// disturbedSweep has pods come and go wherever the Lease lets them, and may be cut off at any request.
func (h *history) disturbedSweep() {
	requests := h.random.IntN(50)
	err := h.sweepWith(func(string) bool {
		var held leaseObject
		testenv.Must(h, h.Admin.Get(h.Context(), h.leasePath(), &held))
		if held.Spec.Holder == "" && h.random.IntN(5) == 0 {
			h.step()
		}
		requests--
		return requests >= 0
	})
	h.Logf("swept: %v", err)
	if err != nil && requests >= 0 {
		h.Error(err)
	}
	h.dropLease()
}

func (h *history) wantNothingLiveFreed() {
	entries, reservations := h.books()
	for _, b := range h.live {
		if booked := b.addresses[0] + "=" + b.pod; !slices.Contains(entries, booked) ||
			!slices.Contains(reservations, booked) {
			h.Fatalf("%s is in use, and the pools have %s and the reservations %s", booked, entries, reservations)
		}
	}
}
