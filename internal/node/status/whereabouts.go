package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/ippool"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// failedSweeps is more than fail while a control plane starts.
const failedSweeps = 3

// Whereabouts is what the cluster has handed out.
type Whereabouts struct {
	Namespace string         `json:"namespace"`
	Ranges    []ippool.Usage `json:"ranges"`
	// Held is nil on a worker, which cannot see other nodes' pods.
	Held []ippool.Held `json:"held"`
}

func (r *inspection) inspectWhereabouts(ctx context.Context, layer *host.Layer, node, admin *kube.Client) {
	if !layer.Whereabouts {
		return
	}
	namespace, err := whereabouts.Namespace(ctx, node)
	if errors.Is(err, whereabouts.ErrNotGranted) {
		cure := "boot a server into an image whose plugins name whereabouts"
		if r.Server {
			cure = resync + ", and see journalctl -b -u netlayer-sync"
		}
		r.add(fault.WhereaboutsNotGranted.New("the image's whereabouts cannot give out addresses: "+err.Error(), cure))
		return
	}
	var ledger *ippool.Ledger
	if err == nil {
		ledger, err = ippool.Read(ctx, node, namespace)
	}
	if err != nil {
		r.addIncomplete(err)
		return
	}
	r.Whereabouts = &Whereabouts{Namespace: namespace}
	draws := ippool.Draws(layer.NADs)
	if admin != nil {
		all, err := ippool.ClusterDraws(ctx, admin)
		if err == nil {
			draws = all
			r.Whereabouts.Held, err = ledger.Held(ctx, admin)
		}
		r.addIncomplete(err)
	}
	r.Whereabouts.Ranges = ledger.Usage(draws)
	for _, usage := range r.Whereabouts.Ranges {
		r.inspectUsage(usage)
	}
	r.inspectHeld()
}

func (r *inspection) inspectUsage(usage ippool.Usage) {
	kind, message := fault.RangeNearlyFull, fmt.Sprintf("%d of the %s addresses of pool %s are in use",
		usage.Used, usage.Usable, usage.Pool)
	switch {
	case usage.Reaches(10):
		kind, message = fault.RangeFull, message+", so no more pods can start"
	case !usage.Reaches(9):
		return
	}
	const cure = "widen the range or remove pods; to free leaked addresses now, run netlayer-node sweep on a server"
	for _, network := range usage.Networks {
		r.add(kind.New(message, cure).On(network))
	}
	if len(usage.Networks) == 0 {
		r.add(kind.New(message, cure))
	}
}

func (r *inspection) inspectHeld() {
	byNode, static := map[string][]string{}, map[string]bool{}
	for _, held := range r.Whereabouts.Held {
		byNode[held.Node] = append(byNode[held.Node], held.Address.String())
		static[held.Node] = static[held.Node] || ippool.MayBeStatic(held.Pod, held.Node)
	}
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		addresses := byNode[node]
		if more := len(addresses) - 3; more > 1 {
			addresses = append(addresses[:3], fmt.Sprintf("and %d more", more))
		}
		command := "kubectl delete pod -A --force --field-selector spec.nodeName=" + node
		if static[node] {
			command += ", or for a pod that is named after the node, kubectl delete node " + node
		}
		r.add(fault.AddressesHeld.New(
			fmt.Sprintf("node %s cannot be reached, and its pods keep %s", node, strings.Join(addresses, ", ")),
			"bring the node back; or switch it off, as two pods would otherwise have one address, and then run "+
				command,
		))
	}
}

func (r *inspection) inspectSweep(layer *host.Layer) {
	if failures := ippool.LoadFailures(layer); failures.Count >= failedSweeps {
		r.add(fault.SweepFailing.New(
			fmt.Sprintf("leaked addresses are not being freed, as the last %d sweeps did not finish: %s",
				failures.Count, cmp.Or(failures.Last, "they were killed")),
			"see journalctl -b -u "+ippool.Unit+", and try netlayer-node sweep",
		))
	}
}

// sweepExplains reports whether a failed unit is left to inspectSweep, since one failure means little.
func sweepExplains(layer *host.Layer, unit string) bool {
	return unit == ippool.Unit && ippool.LoadFailures(layer).Count > 0
}

func (w *Whereabouts) writeText(table io.Writer) {
	if w == nil || len(w.Ranges) == 0 {
		return
	}
	fmt.Fprintln(table, "ADDRESS POOL\tSUBNET\tIN USE\tNETWORKS")
	for _, usage := range w.Ranges {
		fmt.Fprintf(table, "%s\t%s\t%d/%s\t%s\n", usage.Pool, usage.Subnet, usage.Used, formatCount(usage.Usable),
			cmp.Or(strings.Join(usage.Networks, ", "), "-"))
	}
	if w.Held == nil {
		fmt.Fprintln(table, "For addresses that are held on unreachable nodes, run status on a server.")
	}
	fmt.Fprintln(table)
	if len(w.Held) == 0 {
		return
	}
	fmt.Fprintln(table, "HELD ADDRESS\tPOD\tUNREACHABLE NODE")
	for _, held := range w.Held {
		fmt.Fprintf(table, "%s\t%s\t%s\n", held.Address, held.Pod, held.Node)
	}
	fmt.Fprintln(table)
}

// formatCount rounds the size of an IPv6 range.
func formatCount(count *big.Int) string {
	if count.BitLen() <= 32 {
		return count.String()
	}
	rounded, _ := count.Float64()
	return fmt.Sprintf("%.1e", rounded)
}
