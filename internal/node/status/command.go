package status

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/fault"
)

// Command is netlayer-node status.
func Command(ctx context.Context, args []string, stdout, _ io.Writer) error {
	return realSystem.run(ctx, args, stdout)
}

func (s system) run(ctx context.Context, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("status", flag.ContinueOnError)
	format := command.FormatFlag(flags)
	timeout := flags.Duration("timeout", 30*time.Second, "the most time to wait for the API server's answers")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	layer, err := s.loadLayer()
	if err != nil {
		return err
	}
	report := s.newInspector(ctx, layer).Report(ctx, *timeout)
	if *format == command.JSON {
		err = command.WriteJSON(stdout, report)
	} else {
		err = report.writeText(stdout, layer.Title())
	}
	if slices.ContainsFunc(report.Faults, fault.Fault.IsError) {
		err = errors.Join(err, errors.New("there are faults that affect pods"))
	}
	return err
}

func (r *Report) writeText(w io.Writer, title string) error {
	role, synced := "worker", "not synced"
	if r.Server {
		role = "server"
	}
	if r.Synced {
		synced = "synced"
	}
	var components []string
	for _, component := range r.Components {
		components = append(components, component.Name+" "+component.Version)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Layer:\t%s (%s)\n", title, strings.Join(components, ", "))
	fmt.Fprintf(table, "Node:\t%s (%s %s, %s), %s\n", cmp.Or(r.Node, "unknown"), r.Platform, role, r.Runtime, synced)
	if len(r.KernelArgs) > 0 {
		fmt.Fprintf(table, "Kernel:\t%s\n", formatDependencies(r.KernelArgs))
	}
	if r.Site != nil {
		r.Site.writeText(table)
	}
	fmt.Fprintln(table)
	if len(r.Networks) > 0 {
		fmt.Fprintln(table, "NETWORK\tPLUGINS\tMODULES\tINTERFACE\tCLUSTER\tPODS")
		for _, network := range r.Networks {
			host := "-"
			if network.Interface != nil {
				host = fmt.Sprintf("%s (%s)", network.Interface.Name, network.Interface.State)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\n",
				network.ID, formatDependencies(network.Plugins), formatDependencies(network.Modules), host,
				network.Cluster, len(network.Pods))
		}
		fmt.Fprintln(table)
	}
	r.writePools(table)
	r.Whereabouts.writeText(table)
	if err := table.Flush(); err != nil {
		return err
	}
	if len(r.Faults) == 0 {
		fmt.Fprintln(w, "No faults.")
	}
	for _, f := range r.Faults {
		fmt.Fprintln(w, f)
	}
	return nil
}

func (r *Report) writePools(table io.Writer) {
	if len(r.Pools) == 0 {
		return
	}
	fmt.Fprintln(table, "POOL\tINTERFACE\tDRIVER\tRESOURCE\tVFS\tIN PODS")
	for _, pool := range r.Pools {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d/%d\t%d\n", pool.Name, cmp.Or(pool.Interface, "-"),
			device.DriverName(pool.VFIO), cmp.Or(pool.Resource, "-"), len(pool.VFs), pool.Wanted, pool.InPods())
	}
	fmt.Fprintln(table)
}

// formatDependencies gives the state of those that are not present.
func formatDependencies(all []Dependency) string {
	var words []string
	for _, dependency := range all {
		if dependency.State == Present {
			words = append(words, dependency.Name)
		} else {
			words = append(words, fmt.Sprintf("%s (%s)", dependency.Name, dependency.State))
		}
	}
	return cmp.Or(strings.Join(words, ", "), "-")
}
