package whereabouts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/containernetworking/cni/pkg/skel"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/upstream"
)

const (
	bakedBinary = device.BinDir + "/" + cniconf.Whereabouts

	runDir         = device.RunDir + "/whereabouts"
	kubeconfigPath = runDir + "/kubeconfig"
	flatPath       = runDir + "/whereabouts.conf"
	lockPath       = runDir + "/lock"
	breaker        = cni.Breaker(cni.BreakerDir + "/whereabouts")

	grantCure = "update a server to an image that has whereabouts, or see netlayer-node status on one that runs it"
)

var errTimeout = errors.New("no answer")

// verb is a CNI command and its limits. By itself whereabouts tries an absent API for minutes.
type verb struct {
	name string
	// answer is how long the API may take to show that it is there, and whole how long the call may take.
	answer, whole time.Duration
}

var (
	add = verb{"ADD", 10 * time.Second, 60 * time.Second}
	del = verb{"DEL", 5 * time.Second, 20 * time.Second}
)

// Plugin is the IPAM plugin that a network of type whereabouts finds first.
func Plugin(ctx context.Context, stdout, stderr io.Writer) skel.CNIFuncs {
	return skel.CNIFuncs{
		Add: func(call *skel.CmdArgs) error {
			output, err := run(ctx, add, *call)
			if err == nil {
				_, err = stdout.Write(output)
			}
			return err
		},
		// No pod is kept from ending for the sake of an address that the sweep will free.
		Del: func(call *skel.CmdArgs) error {
			if _, err := run(ctx, del, *call); err != nil {
				host.Journal{Socket: host.JournalSocket, Fallback: stderr}.Write(host.JournalEntry{
					Priority: host.PriorityWarning, Pod: cni.PodFromArgs(call.Args).String(),
					ContainerID: call.ContainerID,
					Message:     fmt.Sprintf("any address of %s is left to the sweep: %v", call.IfName, err),
				})
			}
			return nil
		},
		Check: func(call *skel.CmdArgs) error { return check(ctx, *call) },
	}
}

func nodeClient() (*kube.Client, error) {
	description, err := device.ReadDescription(device.DescriptionPath)
	if err != nil {
		return nil, err
	}
	return kube.New(platform.Named(description.Platform).NodeKubeconfig), nil
}

// run keeps the calls of a queue from timing out one after another.
func run(ctx context.Context, v verb, call skel.CmdArgs) ([]byte, error) {
	config, err := readConfig(call.StdinData)
	if err != nil {
		return nil, err
	}
	_, done, err := breaker.Allow()
	if err != nil {
		return nil, cni.TryAgain("whereabouts needs the Kubernetes API: %v", err)
	}
	output, err := runInTime(ctx, v, call, config)
	done(errors.Is(err, errTimeout))
	return output, explain(err)
}

func runInTime(ctx context.Context, v verb, call skel.CmdArgs, config config) (output []byte, err error) {
	client, err := nodeClient()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, v.whole)
	defer cancel()

	suspect := "the Kubernetes API is slow, or another node keeps whereabouts' Lease"
	namespace, err := reach(ctx, client, v.answer)
	if err == nil {
		output, err = runBaked(ctx, v, call, config, client, namespace)
	} else if errors.Is(err, ErrNotGranted) && config.hasEarlierInstall() {
		// Its files name the pools that the other nodes use.
		suspect = "the earlier install's token may have ended; " + grantCure
		output, err = cni.RunPlugin(ctx, earlierBinary(call.Path), v.name, call)
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%w from whereabouts within %v: %s", errTimeout, v.whole, suspect)
	}
	return output, err
}

// reach returns the pools' namespace once the API has shown that whereabouts can work there.
// The client then impersonates the user.
func reach(ctx context.Context, client *kube.Client, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	namespace, err := Namespace(ctx, client)
	if err == nil {
		client.As = user
		err = restoreLease(ctx, client, namespace)
	}
	switch {
	case err == nil || errors.Is(err, ErrNotGranted):
		return namespace, err
	case ctx.Err() != nil:
		return "", fmt.Errorf("whereabouts needs the Kubernetes API: %w within %v", errTimeout, timeout)
	case kube.Code(err) == http.StatusForbidden:
		return "", cni.TryAgain("whereabouts lacks its rights in namespace %s; "+
			"run systemctl restart netlayer-sync on a server: %v", namespace, err)
	}
	return "", cni.TryAgain("whereabouts needs the Kubernetes API: %v", err)
}

// explain rewords a failure for kubectl describe.
func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errTimeout):
		return cni.TryAgain("%v", err)
	case errors.Is(err, ErrNotGranted):
		return cni.TryAgain("whereabouts is not set up in this cluster yet; %s", grantCure)
	}
	if first, last, subnet, full := upstream.FullPool(err.Error()); full {
		return cni.TryAgain("whereabouts has no address left from %s to %s in %s; end a pod that has one, "+
			"or widen the range; netlayer-node status shows how the pool is used", first, last, subnet)
	}
	return err
}

// runBaked takes turns with the node's other calls. They would all want the one Lease, and each that lost would sleep
// for up to a second. The Lease is free while the next call starts, which is when other nodes get it.
func runBaked(ctx context.Context, v verb, call skel.CmdArgs, config config, client *kube.Client, namespace string,
) ([]byte, error) {
	if v == add {
		pools, err := kube.ListAtOnce[Pool](ctx, client, PoolsPath(namespace), nil)
		if err != nil {
			return nil, cni.TryAgain("cannot read whereabouts' pools: %v", err)
		}
		config.exclude(config.heldInOverlap(pools, cni.PodFromArgs(call.Args).String()))
	}
	var err error
	if call.StdinData, err = config.forBaked(); err != nil {
		return nil, err
	}
	unlock, err := host.AwaitLock(ctx, lockPath)
	if err != nil {
		return nil, err
	}
	defer unlock()
	// It is written for each call, as the kubelet's certificate rotates.
	kubeconfig, err := client.Export(namespace)
	if err != nil {
		return nil, err
	}
	defer os.Remove(kubeconfigPath)
	if err := errors.Join(host.WriteFile(kubeconfigPath, kubeconfig, 0o600),
		host.WriteFile(flatPath, []byte("{}"), 0o644)); err != nil {
		return nil, err
	}
	return cni.RunPlugin(ctx, bakedBinary, v.name, call)
}

// check wants a pool to have the attachment. whereabouts' own CHECK always fails.
func check(ctx context.Context, call skel.CmdArgs) error {
	client, err := nodeClient()
	if err != nil {
		return err
	}
	defer client.Close()
	namespace, err := reach(ctx, client, add.answer)
	if err != nil {
		return explain(err)
	}
	pools, err := kube.ListAtOnce[Pool](ctx, client, PoolsPath(namespace), nil)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		for _, held := range pool.Spec.Allocations {
			if held.Container == call.ContainerID && held.Interface == call.IfName {
				return nil
			}
		}
	}
	return fmt.Errorf("no pool in namespace %s has an address for %s, so another pod may get it", namespace,
		call.IfName)
}
