// Command netlayer bakes Multus, CNI plugins and network definitions into an OS layer.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/netlayer/netlayer/internal/cli"
	"github.com/netlayer/netlayer/internal/fsutil"
)

func main() {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Asking for SIGHUP would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// The first signal lets a command clean up; a second ends it at once.
	context.AfterFunc(ctx, func() {
		// A closing terminal hangs up twice, and takes the readers of our output with it.
		signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
		stop()
	})
	os.Exit(cli.Run(fsutil.OwnProcess(ctx), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
