// Command netlayer-device-plugin offers the VFs of the image's SR-IOV pools to the kubelet.
// It is apart from netlayer-node because it links gRPC.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/netlayer/netlayer/internal/deviceplugin"
)

func main() {
	log.SetFlags(0) // The journal has the time.
	if len(os.Args) > 1 {
		log.Fatal("this program takes no arguments; its unit runs it, and netlayer-node status reports on it")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := deviceplugin.Run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
