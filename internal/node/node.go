// Package node picks what netlayer-node does from the way in which it was run.
package node

import (
	"context"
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

	"github.com/netlayer/netlayer/internal/node/command"
)

// Main runs netlayer-node and returns its exit status.
func Main(argv, environ []string, stdin io.Reader, stdout, stderr io.Writer) int {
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
