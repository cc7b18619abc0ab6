package uplink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// Converge brings the links from any earlier description to that of the layer under root, and logs what changes.
// An uplink's own fault is no error: Faults reports it, and what had to be kept of the earlier description.
func Converge(ctx context.Context, root string, log io.Writer) error {
	return converge(ctx, func() (*host.Layer, error) { return host.LoadLayer(root) },
		filepath.Join(root, device.RunDir), log)
}

// Installed reports whether the layer under root has the units that run Converge at boot and by a timer.
func Installed(root string) bool {
	return host.Exists(filepath.Join(root, "usr/lib/systemd/system/netlayer-uplinks.service"))
}

// RebootNeeded says what Converge will not change on the way from one layer to the other, as the node itself uses it.
// It changes nothing.
func RebootNeeded(ctx context.Context, before, after *host.Layer) ([]string, error) {
	p, err := newPlanner(ctx, before, before.Path(device.RunDir))
	if err != nil {
		return nil, err
	}
	p.track()
	p.want(after)
	p.track()
	var needed []string
	for _, l := range slices.Concat(p.stalePorts(), p.staleBondPorts(), p.staleBonds(), p.staleBondOptions(),
		p.staleVLANLinks(), p.staleGateways()) {
		if l.NodeUse != "" {
			needed = append(needed, l.String())
		}
	}
	return needed, nil
}

// run is one pass over the links.
type run struct {
	planner
	log  io.Writer
	kept []leftover
	// A full /run must not keep the other uplinks, or the firewall, from being set up.
	errs []error
}

func converge(ctx context.Context, load func() (*host.Layer, error), runDir string, log io.Writer) error {
	// A hot plug can start a run while the boot's is still going.
	unlock, err := host.Lock(filepath.Join(runDir, "uplinks.lock"), unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	// Read under the lock, or a run that had waited for it would undo an apply.
	layer, err := load()
	if err != nil {
		return err
	}
	r := &run{log: log}
	if r.planner, err = newPlanner(ctx, layer, runDir); err != nil {
		return err
	}
	// Even where nothing changes, a bond must tell a gateway address of the bridge plugin from the node's own.
	r.ledger.lasts = r.ledger.lasts || layer.PerSite ||
		slices.ContainsFunc(layer.Uplinks, func(u device.Uplink) bool { return u.Bond != nil })
	r.track()
	r.errs = append(r.errs, r.ledger.save(runDir))
	// Until the site is settled, what is left out may only be yet to come.
	settled := layer.Site == nil || layer.Site.Problem == nil || layer.Site.Problem.Kind != host.SiteNotSettled
	if settled {
		err = r.follow(ctx)
	} else {
		r.setUp(ctx)
	}
	if err := openFirewall(ctx, r.zonedBridges()); err != nil {
		r.errs = append(r.errs, fmt.Errorf("let bridged traffic through firewalld: %w", err))
	}
	return errors.Join(append(r.errs, err, r.ledger.save(runDir))...)
}

// follow takes a bridge off its old port before it gets a new one, so that it never joins two of the site's networks.
func (r *run) follow(ctx context.Context) error {
	err := r.sweep(ctx, planner.stalePorts, planner.staleBondPorts, planner.staleBonds, planner.staleInterfaces,
		planner.stalePortVLANs)
	if err != nil {
		return err
	}
	// A bond's options are not repeated below, since only setUp brings it up again.
	r.kept = nil
	if err := r.sweep(ctx, planner.staleBondOptions); err != nil {
		return err
	}
	r.setUp(ctx)
	if err := r.lookAgain(); err != nil {
		return err
	}
	// Only by now is it known which interface each uplink has, so the first stages are repeated.
	err = r.sweep(ctx, planner.stalePorts, planner.staleBondPorts, planner.staleBonds, planner.staleInterfaces,
		planner.staleVLANLinks, planner.staleTags, planner.staleGateways, planner.staleGatewayLinks,
		planner.staleFiltering, planner.staleBridges)
	if err != nil {
		return err
	}
	for _, l := range r.kept {
		if !slices.ContainsFunc(r.ledger.Kept, func(old leftover) bool { return old.String() == l.String() }) {
			fmt.Fprintln(r.log, l)
		}
	}
	r.ledger.Kept = r.kept
	r.errs = append(r.errs, r.resizeBridges(), r.forget(ctx))
	return nil
}

// sweep removes what each stage finds, unless it must be kept.
func (r *run) sweep(ctx context.Context, stages ...func(planner) []leftover) error {
	for _, stage := range stages {
		changed := false
		for _, l := range stage(r.planner) {
			var err error
			if l.NodeUse != "" || l.ForPods {
				r.kept = append(r.kept, l)
			} else if err = l.remove(ctx); err == nil {
				fmt.Fprintf(r.log, "removed %s%s\n", l.What, l.effect)
				changed = true
			}
			if l.stepAside != nil {
				err = l.stepAside()
			}
			if err != nil {
				r.errs = append(r.errs, fmt.Errorf("remove %s: %w", l.What, err))
			}
		}
		if changed {
			n, err := readNode(ctx)
			if err != nil {
				return err
			}
			r.look(n)
		}
	}
	return nil
}

// lookAgain spares NetworkManager, whose view the later stages need only for its profiles.
func (r *run) lookAgain() error {
	links, err := readLinks()
	if err != nil {
		return err
	}
	for _, l := range links {
		if old := r.at(l.index); old != nil {
			l.known, l.managed, l.profile = old.known, old.managed, old.profile
		}
	}
	r.look(&node{links, r.profiles, r.managerErr})
	return nil
}

func (p *planner) want(layer *host.Layer) {
	p.host, p.plugins = layer.Host, nil
	for _, nad := range layer.NADs {
		config, _ := cniconf.ParseNAD(nad) // A NAD with no config has no plugins.
		p.plugins = append(p.plugins, config.Plugins...)
	}
}

// leftover is something of an earlier description that the present one does not want.
type leftover struct {
	What string `json:"what"`
	// It is kept if NodeUse says how the node itself uses it, or ForPods says that pods do.
	NodeUse string `json:"nodeUse,omitempty"`
	ForPods bool   `json:"forPods,omitempty"`

	// effect is logged with its removal.
	effect string
	remove func(context.Context) error
	// stepAside, if set, keeps one that stays for pods out of the way of new pods.
	stepAside func() error
}

// String says why it is kept.
func (l leftover) String() string {
	if l.NodeUse != "" {
		return fmt.Sprintf("%s stays until the next boot, as %s", l.What, l.NodeUse)
	}
	return l.What + " stays while earlier pods use it"
}

func (l leftover) fault() fault.Fault {
	if l.NodeUse != "" {
		return fault.LinkKept.When(true).New(l.String(), "run systemctl reboot")
	}
	return fault.LinkKept.When(false).New(l.String(), "restart the pods that started before the change")
}
