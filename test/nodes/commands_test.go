//go:build linux

package nodes

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// report is what the scenes read of status.
type report struct {
	Faults      []fault
	Whereabouts struct {
		Namespace string
		Ranges    []usage
		Held      []heldAddress
	}
}

type fault struct{ Kind, Network, Message string }

type usage struct {
	Networks     []string
	Used, Usable int
}

type heldAddress struct {
	Address   netip.Addr
	Pod, Node string
}

func (r report) has(kind string) bool {
	return slices.ContainsFunc(r.Faults, func(f fault) bool { return f.Kind == kind })
}

func (n *node) status(t *testing.T) (r report) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(n.Sh(t, "netlayer-node status --format json || test $? = 1")), &r))
	return r
}

// awaitFaults waits until status has these kinds of fault, and no others.
func (n *node) awaitFaults(t *testing.T, kinds ...string) (r report) {
	t.Helper()
	wait(t, fmt.Sprint(n.Name, " has the faults ", kinds), func() error {
		r = n.status(t)
		if slices.ContainsFunc(kinds, func(kind string) bool { return !r.has(kind) }) ||
			slices.ContainsFunc(r.Faults, func(f fault) bool { return !slices.Contains(kinds, f.Kind) }) {
			return fmt.Errorf("it has %+v", r.Faults)
		}
		return nil
	})
	return r
}

// wantHealthy runs greenboot's check. Its short timeout ends the wait for what only the other node can cure.
func (n *node) wantHealthy(t *testing.T) {
	t.Helper()
	t.Log(n.Sh(t, "netlayer-node health --timeout 2s"))
}

// sweep returns when the unit has run.
func (n *node) sweep(t *testing.T) {
	t.Helper()
	n.Sh(t, "systemctl start netlayer-sweep.service")
}
