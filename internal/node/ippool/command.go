package ippool

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// Unit is the service that a timer starts.
const Unit = "netlayer-sweep.service"

const failuresPath = device.RunDir + "/sweep/failures.json"

// Command is netlayer-node sweep.
func Command(ctx context.Context, args []string, stdout, _ io.Writer) error {
	flags := flag.NewFlagSet("sweep", flag.ContinueOnError)
	quiet := flags.Bool("quiet", false, "print nothing if there is nothing to do")
	// A kubelet looks at each of its pods at least every 90 s.
	grace := flags.Duration("grace", 2*time.Minute,
		"how long a static pod's mirror, or the status of a pod's new sandbox, may take to appear")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	layer, err := host.LoadLayerAsRoot()
	if err != nil {
		return err
	}
	idle, err := Sweep(ctx, layer, *grace, stdout)
	if idle != "" && !*quiet {
		fmt.Fprintln(stdout, idle)
	}
	return err
}

// Sweep logs each change. If it makes none, idle says why.
func Sweep(ctx context.Context, layer *host.Layer, grace time.Duration, log io.Writer) (idle string, err error) {
	if !layer.Whereabouts {
		return "", errors.New("this image does not run whereabouts; add it to plugins in the spec")
	}
	if !layer.IsServer() {
		return "only servers sweep, as a worker cannot see other nodes' pods", nil
	}
	kubeconfig, _ := layer.AdminKubeconfig()
	s := &sweeper{admin: kube.New(kubeconfig), log: log}
	defer s.admin.Close()

	// Counted first, so that a sweep that is killed counts too.
	failures := LoadFailures(layer)
	failures.Count++
	failures.save(layer)
	// The rights and the Lease may have been deleted since sync ran.
	if s.namespace, err = whereabouts.SetUp(ctx, s.admin, layer); err == nil {
		err = s.sweep(ctx, grace)
	}
	if err != nil {
		failures.Last = err.Error()
		failures.save(layer)
		return "", err
	}
	if s.changes == 0 {
		idle = "no address has leaked"
	}
	return idle, os.RemoveAll(layer.Path(failuresPath))
}

// Failures are the sweeps since the last that went well.
type Failures struct {
	// Count includes one that is running.
	Count int `json:"count"`
	// Last is empty if none has lived to give its error.
	Last string `json:"last,omitempty"`
}

// LoadFailures gives the zero value if there are none.
func LoadFailures(layer *host.Layer) Failures {
	if failures, err := device.ReadJSON[Failures](layer.Path(failuresPath)); err == nil {
		return *failures
	}
	return Failures{}
}

// save may fail, as a full /run is no reason to let a pool run empty.
func (f Failures) save(layer *host.Layer) { _ = host.WriteJSON(layer.Path(failuresPath), f, 0o644) }
