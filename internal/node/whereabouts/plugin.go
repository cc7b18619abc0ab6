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
)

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

func run(ctx context.Context, v verb, call skel.CmdArgs) ([]byte, error) {
	config, err := readConfig(call.StdinData)
	if err != nil {
		return nil, err
	}
	client, err := nodeClient()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, v.whole)
	defer cancel()

	var output []byte
	switch namespace, reachErr := reach(ctx, client, v.answer); {
	case reachErr == nil:
		output, err = runBaked(ctx, v, call, config, client, namespace)
	case !errors.Is(reachErr, ErrNotGranted):
		return nil, reachErr
	case config.hasEarlierInstall():
		// Its files name the pools that the other nodes use.
		output, err = cni.RunPlugin(ctx, earlierBinary(call.Path), v.name, call)
	default:
		return nil, cni.TryAgain("whereabouts is not set up in this cluster yet; update a server to an image that " +
			"has it, or see netlayer-node status on one that does")
	}
	if err == nil {
		return output, nil
	}
	if ctx.Err() != nil {
		return nil, cni.TryAgain("whereabouts did not finish within %v; the Kubernetes API is slow, "+
			"or other nodes keep its Lease", v.whole)
	}
	if first, last, subnet, full := upstream.FullPool(err.Error()); full {
		return nil, cni.TryAgain("whereabouts has no address left from %s to %s in %s; end a pod that has one, "+
			"or give the network more; netlayer-node status shows how the pool is used", first, last, subnet)
	}
	return nil, err
}

// reach returns the pools' namespace once the API has shown that whereabouts can work there.
func reach(ctx context.Context, client *kube.Client, timeout time.Duration) (namespace string, err error) {
	_, done, err := breaker.Allow()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if namespace, err = Namespace(ctx, client); err == nil {
			client.As = user
			err = restoreLease(ctx, client, namespace)
		}
		timedOut := err != nil && ctx.Err() != nil
		if done(timedOut); timedOut {
			err = fmt.Errorf("no answer within %v", timeout)
		}
	}
	switch {
	case err == nil || errors.Is(err, ErrNotGranted):
		return namespace, err
	case kube.Code(err) == http.StatusForbidden:
		return "", cni.TryAgain("whereabouts has lost its rights in namespace %s; "+
			"systemctl restart netlayer-sync on a server restores them: %v", namespace, err)
	}
	return "", cni.TryAgain("whereabouts needs the Kubernetes API: %v", err)
}

// runBaked takes turns with the node's other calls. They would all want the one Lease, and each that lost would sleep
// for up to a second. The Lease is free while the next call starts, which is when other nodes get it.
func runBaked(ctx context.Context, v verb, call skel.CmdArgs, config config, client *kube.Client, namespace string,
) ([]byte, error) {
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
		return err
	}
	pools, err := kube.ListAtOnce[storedPool](ctx, client, PoolsPath(namespace), nil)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		for _, held := range pool.Spec.Allocations {
			if held.ID == call.ContainerID && held.IfName == call.IfName {
				return nil
			}
		}
	}
	return fmt.Errorf("no pool in namespace %s has an address for %s, so another pod may get it", namespace,
		call.IfName)
}
