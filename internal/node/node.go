// Package node picks what netlayer-node does from the way in which it was run.
package node

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"text/tabwriter"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/shim"
	"github.com/netlayer/netlayer/internal/node/sriov"
	"github.com/netlayer/netlayer/internal/node/uplink"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// Main runs netlayer-node and returns its exit status.
// As a CNI plugin it also reads the process's environment and standard input.
func Main(argv []string, stdout, stderr io.Writer) int {
	switch filepath.Base(argv[0]) {
	case device.ShimName:
		return runPlugin(shim.Plugin(context.Background(), stdout, stderr), "netlayer's CNI shim", stdout)
	case "dhcp":
		return runPlugin(dhcp.Plugin(context.Background(), stdout), "netlayer's wrapper of the dhcp plugin", stdout)
	case cniconf.Whereabouts:
		return runPlugin(whereabouts.Plugin(context.Background(), stdout, stderr), "netlayer's wrapper of whereabouts",
			stdout)
	case cniconf.SRIOV:
		if failure := sriov.PassOn(); failure != nil {
			return report(failure, stdout)
		}
		return runPlugin(sriov.Plugin(context.Background(), stdout), "netlayer's plugin for SR-IOV pools", stdout)
	}
	if name := filepath.Base(argv[0]); cniconf.Lookup(name).Guarded {
		return report(uplink.Guard(name), stdout)
	}
	return runCommand(argv, stdout, stderr)
}

func runPlugin(commands skel.CNIFuncs, about string, stdout io.Writer) int {
	return report(skel.PluginMainFuncsWithError(commands, version.All, about), stdout)
}

func report(failure *types.Error, stdout io.Writer) int {
	if failure == nil {
		return 0
	}
	_ = json.NewEncoder(stdout).Encode(failure)
	return 1
}

func runCommand(argv []string, stdout, stderr io.Writer) int {
	if len(argv) < 2 {
		printUsage(stderr)
		return 2
	}
	name := argv[1]
	if name == "help" || name == "--help" || name == "-h" {
		printUsage(stdout)
		return 0
	}
	table := commands()
	i := slices.IndexFunc(table, func(e entry) bool { return e.name == name })
	if i < 0 {
		fmt.Fprintf(stderr, "%s: unknown command %q\n\n", filepath.Base(argv[0]), name)
		printUsage(stderr)
		return 2
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := table[i].run(ctx, argv[2:], stdout, stderr)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if status, ok := errors.AsType[command.ExitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintf(stderr, "netlayer-node %s: %v\n", name, err)
	if errors.Is(err, command.ErrUsage) {
		return 2
	}
	return 1
}

func printUsage(w io.Writer) {
	fmt.Fprint(w, "Usage: netlayer-node COMMAND [flags]\n\n")
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, e := range commands() {
		fmt.Fprintf(columns, "  %s\t%s\n", e.name, e.summary)
	}
	columns.Flush()
}
