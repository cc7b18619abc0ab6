// Command netlayer bakes Multus, CNI plugins and network definitions into an OS layer.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/netlayer/netlayer/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal lets a command clean up; a second ends it at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
