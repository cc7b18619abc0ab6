package selftest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
)

// Report is what selftest prints as JSON.
type Report struct {
	Networks []Result `json:"networks"`
	Denials  []string `json:"selinuxDenials"`
}

// Command is netlayer-node selftest.
func Command(ctx context.Context, args []string, stdout, _ io.Writer) error {
	flags := flag.NewFlagSet("selftest", flag.ContinueOnError)
	format := command.FormatFlag(flags)
	only := flags.String("network", "", "test only the network with this `[namespace/]name`")
	timeout := flags.Duration("timeout", DefaultTimeout, "how long to wait for each network's gateway or DHCP server")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	layer, err := host.LoadLayerAsRoot()
	if err != nil {
		return err
	}
	networks, err := selectNetworks(layer, *only)
	if err != nil {
		return err
	}

	start, report, failed := time.Now(), Report{Networks: []Result{}}, 0
	for _, network := range networks {
		result, err := testOrSkip(ctx, layer, network, *timeout)
		if err != nil {
			return err
		}
		if result.Outcome == Failed {
			failed++
		}
		report.Networks = append(report.Networks, result)
		if *format == command.Text {
			fmt.Fprintf(stdout, "%-8s %s: %s\n", result.Outcome, result.Network, result.Detail)
		}
	}
	audit := readAudit(layer, start)
	report.Denials = audit.denials
	if *format == command.JSON {
		err = command.WriteJSON(stdout, report)
	} else {
		audit.print(stdout)
	}
	if failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d networks failed", failed, len(networks)))
	}
	return err
}

// selectNetworks gives namespace/name of the one network, or of all, with those that wait last.
func selectNetworks(layer *host.Layer, only string) (ids []string, err error) {
	for _, nad := range layer.NADs {
		ids = append(ids, nad.ID())
	}
	if layer.Site != nil {
		for _, waiting := range layer.Site.Waiting {
			ids = append(ids, waiting.Network)
		}
	}
	if only == "" {
		return ids, nil
	}
	if !strings.Contains(only, "/") {
		only = device.DefaultNamespace + "/" + only
	}
	if _, waits := layer.Waits(only); !waits && !slices.Contains(ids, only) {
		return nil, fmt.Errorf("%w: the image has no network %s; netlayer-node status lists those it has",
			command.ErrUsage, only)
	}
	return []string{only}, nil
}

// testOrSkip skips a network that waits, as it has no NAD.
func testOrSkip(ctx context.Context, layer *host.Layer, id string, timeout time.Duration) (Result, error) {
	if waiting, waits := layer.Waits(id); waits {
		return Result{Network: id, Outcome: Skipped, Detail: layer.Site.WhyWaiting(waiting)}, nil
	}
	nad, _ := layer.NAD(id)
	return Test(ctx, layer, nad, timeout)
}
