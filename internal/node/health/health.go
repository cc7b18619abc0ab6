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
	"github.com/netlayer/netlayer/internal/node/installed"
	"github.com/netlayer/netlayer/internal/node/status"
)

const apiPatience = 30 * time.Second

// Command is netlayer-node health.
func Command(ctx context.Context, args []string, stdout, _ io.Writer) error {
	flags := flag.NewFlagSet("health", flag.ContinueOnError)
	timeout := flags.Duration("timeout", 0, "the most time to wait for the cluster (default as long as MicroShift's own check)")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	layer, err := installed.LoadAsRoot()
	if err != nil {
		return err
	}
	c := &check{layer: layer, log: stdout, wait: *timeout}
	if c.wait == 0 {
		c.wait, c.renews = greenbootWait(layer), true
	}
	faults, err := c.run(ctx)
	if err != nil {
		return err
	}
	for _, f := range faults {
		fmt.Fprintln(stdout, f)
	}
	if i := slices.IndexFunc(faults, failsHealth); i >= 0 {
		return errors.New("unhealthy: " + faults[i].Message)
	}
	if len(faults) > 0 {
		fmt.Fprintln(stdout, "healthy: a rollback would cure none of the above")
	} else {
		fmt.Fprintln(stdout, "healthy")
	}
	return nil
}

func failsHealth(f fault.Fault) bool { return f.FailsHealth }

type check struct {
	layer *installed.Layer
	log   io.Writer
	wait  time.Duration
	// renews starts the wait afresh when the API server first answers, as
	// MicroShift's check waits once for its service and once for its workloads.
	renews   bool
	deadline time.Time
}

func (c *check) run(ctx context.Context) ([]fault.Fault, error) {
	inspector := status.NewInspector(ctx, c.layer)
	if faults := inspector.ImageFaults(); slices.ContainsFunc(faults, failsHealth) {
		return faults, nil
	}
	if reason := status.Idle(ctx, c.layer); reason != "" {
		fmt.Fprintf(c.log, "only the layer's files were checked, as %s\n", reason)
		return nil, nil
	}
	fmt.Fprintf(c.log, "checking %s, for up to %s\n", c.layer.Title(), c.wait)
	report, err := c.settle(ctx, inspector)
	if err != nil {
		return nil, err
	}
	if report.Node == "" || slices.ContainsFunc(report.Faults, failsHealth) {
		return report.Faults, nil
	}
	faults, err := c.probeRequired(ctx, report.Node)
	return append(report.Faults, faults...), err
}

// settle returns the first report that waiting would not change, or the last before the deadline.
func (c *check) settle(ctx context.Context, inspector *status.Inspector) (*status.Report, error) {
	start, awaited := time.Now(), ""
	c.deadline = start.Add(c.wait)
	for {
		report := inspector.Report(ctx, apiPatience)
		if report.Node != "" && c.renews {
			c.deadline, c.renews = time.Now().Add(c.wait), false
		}
		i := slices.IndexFunc(report.Faults, func(f fault.Fault) bool { return f.Transient })
		hopeless := slices.ContainsFunc(report.Faults, func(f fault.Fault) bool { return f.FailsHealth && !f.Transient })
		if i < 0 || hopeless || time.Now().After(c.deadline) {
			return report, ctx.Err()
		}
		if message := report.Faults[i].Message; message != awaited {
			awaited = message
			fmt.Fprintf(c.log, "waiting: %s\n", message)
		}
		if err := c.pause(ctx, min(250*time.Millisecond+time.Since(start)/10, 10*time.Second)); err != nil {
			return nil, err
		}
	}
}

func (c *check) pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(min(length, time.Until(c.deadline))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
