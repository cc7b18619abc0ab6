// Command netlayer-node is netlayer's program on the device: the CNI shim, and
// the commands that its units and its operators run.
package main

import (
	"os"

	"github.com/netlayer/netlayer/internal/node"
)

func main() {
	os.Exit(node.Main(os.Args, os.Stdout, os.Stderr))
}
