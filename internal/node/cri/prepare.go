// Package cri leads the container runtime to netlayer's CNI config, in ways that end with the boot.
package cri

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"os/exec"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
)

// Prepare runs before each start of the runtime. If it fails the runtime does
// not start, since its pods would lack their networks.
func Prepare(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	if err := command.Parse(flag.NewFlagSet("prepare", flag.ContinueOnError), args, stdout); err != nil {
		return err
	}
	description, err := device.ReadDescription(device.DescriptionPath)
	if err != nil {
		return err
	}
	// Without the NADs only their own dataDirs are missed, and health names the broken file.
	var nads []device.Object
	if layer, err := host.LoadLayer("/"); err == nil {
		nads = layer.NADs
	}
	if err := makeVolatile(ctx, nads, stderr); err != nil {
		fmt.Fprintf(stderr, "host-local's leases stay on disk for this boot: %v\n", err)
	}
	switch on := platform.Named(description.Platform); {
	case on.Embedded != nil:
		return prepareEmbedded(ctx, on, stderr)
	case description.Runtime == platform.Containerd:
		return prepareContainerd(ctx, on, stderr)
	default:
		return prepareCRIO(ctx, on, stderr)
	}
}

// Done reports whether Prepare has succeeded in this boot. A runtime that runs without it has gone around the layer.
func Done(description *device.Description) bool {
	path := crioEnvPath
	switch on := platform.Named(description.Platform); {
	case on.Embedded != nil:
		path = startPath
	case description.Runtime == platform.Containerd:
		path = containerdConfigPath
	}
	return host.Exists(path)
}

func output(ctx context.Context, name string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
