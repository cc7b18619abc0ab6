package selftest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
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
	nads, err := selectNADs(layer, *only)
	if err != nil {
		return err
	}

	start, report, failed := time.Now(), Report{Networks: []Result{}}, 0
	for _, nad := range nads {
		result, err := Test(ctx, layer, nad, *timeout)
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
		err = errors.Join(err, fmt.Errorf("%d of %d networks failed", failed, len(nads)))
	}
	return err
}

func selectNADs(layer *host.Layer, id string) ([]device.Object, error) {
	if id == "" {
		return layer.NADs, nil
	}
	if !strings.Contains(id, "/") {
		id = device.DefaultNamespace + "/" + id
	}
	nad, ok := layer.NAD(id)
	if !ok {
		return nil, fmt.Errorf("%w: the image has no network %s; netlayer-node status lists those it has",
			command.ErrUsage, id)
	}
	return []device.Object{nad}, nil
}
