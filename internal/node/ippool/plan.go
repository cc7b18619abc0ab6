package ippool

import (
	"slices"

	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// plan is what a sweep would change.
type plan struct {
	entries      []leak[entry]
	reservations []leak[reservation]
	// missing are the reservations that entries in use should have.
	missing []reservation
	// doubts are the leaks that need a second look.
	doubts map[doubt]bool
}

type leak[T any] struct {
	what   T
	reason string
}

// doubt is an entry, or a reservation by its UID. An ADD that takes an entry over changes its container.
type doubt struct {
	entry       entry
	reservation string
}

func (p *plan) isEmpty() bool { return len(p.entries)+len(p.reservations)+len(p.missing) == 0 }

// newPlan frees what is doubtful only if it was so at an earlier look.
func newPlan(l *Ledger, c *census, draws []Draw, earlier map[doubt]bool) *plan {
	p := &plan{doubts: map[doubt]bool{}}
	sure := func(v verdict, d doubt) bool {
		if v.doubtful && !earlier[d] {
			p.doubts[d] = true
			return false
		}
		return v.reason != ""
	}
	booked := map[string][]reservation{}
	for _, r := range l.reservations {
		booked[r.Spec.Pod] = append(booked[r.Spec.Pod], r)
	}
	var inUse []entry
	kept, freed := map[string][]entry{}, map[string][]leak[entry]{}
	for _, e := range l.entries {
		v := c.judgeEntry(e, booked[e.Pod])
		if sure(v, doubt{entry: e}) {
			found := leak[entry]{e, v.reason}
			p.entries, freed[e.Pod] = append(p.entries, found), append(freed[e.Pod], found)
			continue
		}
		kept[e.Pod] = append(kept[e.Pod], e)
		if _, exists := c.pods[e.Pod]; exists && v.reason == "" {
			inUse = append(inUse, e)
		}
	}

	names := map[string]bool{}
	for _, r := range l.reservations {
		switch pod := r.Spec.Pod; {
		case slices.ContainsFunc(kept[pod], r.books):
		case slices.ContainsFunc(freed[pod], func(e leak[entry]) bool { return r.books(e.what) }):
			p.reservations = append(p.reservations, leak[reservation]{what: r})
			continue
		default:
			if v := c.judgeStranded(r); sure(v, doubt{reservation: r.Metadata.UID}) {
				p.reservations = append(p.reservations, leak[reservation]{r, v.reason})
				continue
			}
		}
		names[r.Metadata.Name] = true
	}
	for _, e := range inUse {
		if name := reservationName(e, draws); name != "" && !names[name] {
			r := reservation{Spec: e.Owner}
			r.Metadata.Name, names[name] = name, true
			p.missing = append(p.missing, r)
		}
	}
	return p
}

// reservationName is empty unless the entry is certain to need one, as a DEL would otherwise leave it behind.
func reservationName(e entry, draws []Draw) (name string) {
	for _, d := range draws {
		if d.pool != e.pool {
			continue
		}
		if !d.reserves {
			return ""
		}
		name = whereabouts.ObjectName(d.networkName, e.address.String())
	}
	return name
}
