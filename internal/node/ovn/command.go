package ovn

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
)

// Run is the bridge-mappings command. It prints only what it changes, since a timer repeats it.
func Run(ctx context.Context, args []string, stdout, _ io.Writer) error {
	flags := flag.NewFlagSet("bridge-mappings", flag.ContinueOnError)
	withdraw := flags.Bool("withdraw", false, "remove every mapping that netlayer added")
	socket := flags.String("socket", Socket, "the socket of Open vSwitch's database")
	description := flags.String("description", device.DescriptionPath, "the layer's description")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	var wanted map[string]string
	if !*withdraw {
		layer, err := device.ReadDescription(*description)
		if err != nil {
			return err
		}
		wanted = layer.BridgeMappings
	}
	value, changed, err := apply(ctx, *socket, wanted)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		// In a pod, Open vSwitch starts long after the units. The timer retries, and status reports the wait.
		_, err = fmt.Fprintf(stdout, "Open vSwitch is not listening on %s; nothing changed\n", *socket)
	} else if changed {
		_, err = fmt.Fprintf(stdout, "%s is now %q\n", mappingsKey, value)
	}
	return err
}
