// Package uplink finds the interface of each of the image's uplinks, names it,
// and joins it to its bond, or its VLANs and bridges, unless the node needs it. When the
// description changes, it takes back what it, or the bridge plugin, made for the earlier one.
package uplink

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/containernetworking/plugins/pkg/netlinksafe"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
)

// Run is the uplinks command. It prints only what changes, since a timer repeats it.
func Run(ctx context.Context, args []string, stdout, _ io.Writer) error {
	flags := flag.NewFlagSet("uplinks", flag.ContinueOnError)
	description := flags.String("description", device.DescriptionPath, "the layer's description")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	if *description == device.DescriptionPath {
		return Converge(ctx, "/", stdout)
	}
	return converge(ctx, func() (*host.Layer, error) {
		described, err := host.ReadDescription(*description)
		layer := &host.Layer{Description: described}
		// A description has no configs.
		if installed, err := host.LoadLayer("/"); err == nil {
			layer.NADs = installed.NADs
		}
		return layer, err
	}, device.RunDir, stdout)
}

// setUp does not fail for an uplink's own fault, which is Faults's to report.
func (r *run) setUp(ctx context.Context) {
	for _, u := range bondsFirst(r.host.Uplinks) {
		outcome, err := r.reconcile(ctx, u)
		next := r.records[u.Name]
		if next.Failure = ""; err != nil {
			next.Failure = strings.ReplaceAll(err.Error(), "\n", "; ")
			outcome += "; " + next.Failure
		}
		if outcome != next.Logged {
			fmt.Fprintf(r.log, "uplink %s: %s\n", u.Name, outcome)
		}
		next.Logged = outcome
		r.errs = append(r.errs, r.save(u.Name, next))
	}
	r.errs = append(r.errs, r.startFiltering())
}

func (p planner) reconcile(ctx context.Context, u device.Uplink) (outcome string, err error) {
	for _, b := range u.Bridges {
		if bridgeErr := addBridge(b); bridgeErr != nil {
			err = errors.Join(err, fmt.Errorf("set up the bridge %s: %w", b.Name, bridgeErr))
		}
	}
	if p.isLeaving(u.Name) {
		return "not set up", errors.Join(err, fmt.Errorf("%s is not given back yet", p.heldAs(u.Name).name))
	}
	if u.Bond != nil {
		outcome, bondErr := p.reconcileBond(u)
		return outcome, errors.Join(err, bondErr)
	}
	c, r := p.choose(u), p.records[u.Name]
	var inBond *link
	if c.held != nil && p.at(c.held.master).isOurBond() {
		inBond = p.at(c.held.master)
	}
	// A bond sets its ports' MTU, and restores it.
	if inBond != nil || p.bondOf(u.Name) != "" {
		u.MTU = 0
	}
	switch {
	case c.inPod:
		return "in a pod", err
	case c.nic == nil && inBond != nil && p.bondUse(inBond) != "":
		return fmt.Sprintf("%s, but stays in %s, which the node uses", c.problem.message, inBond.name), err
	case c.nic == nil:
		if c.held != nil {
			if releaseErr := disconnect(ctx, p, u, c.held); releaseErr != nil {
				return c.problem.message, errors.Join(err, fmt.Errorf("give %s back: %w", c.held.name, releaseErr))
			}
		}
		return c.problem.message, errors.Join(err, p.save(u.Name, record{Logged: r.Logged}))
	case c.held == nil:
		before, readErr := readOriginal(u, c.nic)
		if readErr != nil {
			return "not set up", readErr
		}
		r = record{Held: true, original: before, Logged: r.Logged}
	case r.Taken == nil:
		err = errors.Join(err, p.adopt(u, c.nic))
	case u.MTU == 0 && r.Taken.MTU == c.nic.mtu:
		if mtuErr := setMTU(c.nic.index, c.nic.name, c.nic.mtu, r.MTU); mtuErr != nil {
			return "not set up", errors.Join(err, mtuErr)
		}
	}
	// NetworkManager may come to the interface only after we did.
	r.Managed, r.Taken = r.Managed || c.nic.managed, termsOf(u)
	// Saved first, so that the interface counts as ours after an interrupted run.
	if saveErr := p.save(u.Name, r); saveErr != nil {
		return "not set up", saveErr
	}
	return "on " + c.nic.name, errors.Join(err, p.connect(ctx, u, c.nic, c.held != nil))
}

func newPlanner(ctx context.Context, layer *host.Layer, runDir string) (p planner, err error) {
	p.runDir = runDir
	p.want(layer)
	if p.records, err = readRecords(runDir); err != nil {
		return p, err
	}
	if p.ledger, err = readLedger(runDir); err != nil {
		return p, err
	}
	n, err := readNode(ctx)
	p.look(n)
	return p, err
}

// look starts from a new view of the node. The rest is read only if something is stale.
func (p *planner) look(n *node) {
	runDir := p.runDir
	p.node, p.tags = n, sync.OnceValues(netlinksafe.BridgeVlanList)
	p.pods = sync.OnceValue(func() podUse { return readPodUse(runDir) })
}

func runTool(ctx context.Context, stdin, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "LC_ALL=C"), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", name, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}
