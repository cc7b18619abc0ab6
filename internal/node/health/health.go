// Package health decides whether a boot was good. Its failure makes greenboot
// roll the device back, so it fails only for what another image could cure.
package health

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/status"
)

const apiTimeout = 30 * time.Second

// noPodStarted fails nothing, since a pod may wait for a volume or a cable.
var noPodStarted = fault.NoPodStarted.New(
	"no pod has started through netlayer in this boot",
	"if the node should have pods, see kubectl get events --all-namespaces",
)

// Command is netlayer-node health.
func Command(ctx context.Context, args []string, stdout, _ io.Writer) error {
	flags := flag.NewFlagSet("health", flag.ContinueOnError)
	timeout := flags.Duration("timeout", 0,
		"the most time to wait for the cluster (default as long as MicroShift's own check)")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	layer, err := host.LoadLayerAsRoot()
	if err != nil {
		return err
	}
	c := &check{layer: layer, log: stdout, timeout: *timeout}
	if c.timeout == 0 {
		c.timeout, c.restartsWait = greenbootTimeout(layer), true
	}
	faults, err := c.run(ctx)
	if err != nil {
		return err
	}
	for _, f := range faults {
		fmt.Fprintln(stdout, f)
	}
	if i := slices.IndexFunc(faults, fault.Fault.FailsHealth); i >= 0 {
		return errors.New("unhealthy: " + faults[i].Message())
	}
	if len(faults) > 0 {
		fmt.Fprintln(stdout, "healthy: a rollback would cure none of the above")
	} else {
		fmt.Fprintln(stdout, "healthy")
	}
	return nil
}

type check struct {
	layer *host.Layer
	// site is nil unless the layer is PerSite.
	site    *host.SiteState
	log     io.Writer
	timeout time.Duration
	// restartsWait restarts the timeout when the API server first answers, as
	// MicroShift's check waits once for its service and once for its workloads.
	restartsWait bool
	deadline     time.Time
}

func (c *check) run(ctx context.Context) ([]fault.Fault, error) {
	inspector := status.NewInspector(ctx, c.layer)
	if slices.ContainsFunc(inspector.ImageFaults(), fault.Fault.FailsHealth) {
		return inspector.ImageFaults(), nil
	}
	if reason := status.Idle(ctx, c.layer); reason != "" {
		fmt.Fprintf(c.log, "only the layer's files were checked, as %s\n", reason)
		lost, err := c.judgeIdleSite(ctx)
		return slices.Concat(inspector.ImageFaults(), lost), err
	}
	fmt.Fprintf(c.log, "checking %s, for up to %s\n", c.layer.Title(), c.timeout)
	report, err := c.awaitPod(ctx, func() *status.Report {
		// A state that cannot be read leaves the last one in force, until judgeSite reports it.
		if generation := c.layer.Generation; c.reload() == nil && c.layer.Generation != generation {
			inspector = status.NewInspector(ctx, c.layer)
		}
		return inspector.Report(ctx, apiTimeout)
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(report.Faults, fault.Fault.FailsHealth) {
		return report.Faults, nil
	}
	faults, err := c.compare(ctx, report.Node)
	return append(report.Faults, faults...), err
}

// awaitPod waits until a pod has shown whether the runtime calls the shim. A fault that
// appears meanwhile gets a whole timeout, so that a restart in the last second fails nothing.
func (c *check) awaitPod(ctx context.Context, inspect func() *status.Report) (*status.Report, error) {
	var since time.Time
	for {
		report, err := c.awaitStable(ctx, inspect)
		if err != nil || !report.AwaitsPod || slices.ContainsFunc(report.Faults, fault.Fault.FailsHealth) {
			return report, err
		}
		if slices.ContainsFunc(report.Faults, fault.Fault.IsTransient) ||
			!since.IsZero() && time.Since(since) >= c.timeout {
			report.Faults = append(report.Faults, noPodStarted)
			return report, nil
		}
		if since.IsZero() {
			since = time.Now()
			fmt.Fprintf(c.log, "waiting: %s\n", noPodStarted.Message())
		}
		if err := c.sleep(ctx, backoff(since)); err != nil {
			return nil, err
		}
	}
}

// awaitStable returns the first report that waiting would not change, or the last before the deadline.
func (c *check) awaitStable(ctx context.Context, inspect func() *status.Report) (*status.Report, error) {
	start, logged := time.Now(), ""
	c.deadline = start.Add(c.timeout)
	for {
		report := inspect()
		if report.Node != "" && c.restartsWait {
			c.deadline, c.restartsWait = time.Now().Add(c.timeout), false
		}
		i := slices.IndexFunc(report.Faults, fault.Fault.IsTransient)
		failed := slices.ContainsFunc(report.Faults, func(f fault.Fault) bool {
			return f.FailsHealth() && !f.IsTransient()
		})
		if i < 0 || failed || time.Now().After(c.deadline) {
			return report, ctx.Err()
		}
		if message := report.Faults[i].Message(); message != logged {
			logged = message
			fmt.Fprintf(c.log, "waiting: %s\n", message)
		}
		if err := c.sleep(ctx, backoff(start)); err != nil {
			return nil, err
		}
	}
}

func backoff(since time.Time) time.Duration {
	return min(250*time.Millisecond+time.Since(since)/10, 10*time.Second)
}

func (c *check) sleep(ctx context.Context, duration time.Duration) error {
	if !command.Sleep(ctx, min(duration, time.Until(c.deadline))) {
		return ctx.Err()
	}
	return nil
}
