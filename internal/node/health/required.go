package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/netconf"
	"github.com/netlayer/netlayer/internal/node/selftest"
)

// probeRequired tests the required networks against the Node's history, and enters a healthy boot in it.
func (c *check) probeRequired(ctx context.Context, name string) ([]fault.Fault, error) {
	id, err := deploymentID(c.layer)
	if err != nil {
		return nil, err
	}
	client := kube.New(c.layer.NodeKubeconfig())
	defer client.Close()
	var node kube.Node
	if err := c.persist(ctx, func() (err error) {
		node, err = client.Node(ctx, name)
		return err
	}); err != nil {
		return []fault.Fault{historyFault("required networks were not probed", err)}, ctx.Err()
	}

	past, boot := historyOf(node), deployment{ID: id}
	var faults []fault.Fault
	for _, network := range c.layer.Networks {
		if !network.Required {
			continue
		}
		result, excuse, err := c.probe(ctx, network.ID(), func(unplugged []string) string { return past.excuse(id, network.ID(), unplugged) })
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(c.log, "required network %s %s: %s\n", result.Network, result.Outcome, result.Detail)
		switch result.Outcome {
		case selftest.Passed:
			boot.Passed = append(boot.Passed, network.ID())
			boot.Plugged, _ = netconf.Ports()
		case selftest.Failed:
			faults = append(faults, probeFault(result, excuse))
		}
	}
	// A device that has never had a required network needs no history.
	if slices.ContainsFunc(faults, failsHealth) || len(past) == 0 && len(boot.Passed) == 0 {
		return faults, nil
	}
	if err := c.persist(ctx, func() error { return client.AnnotateNode(ctx, name, historyKey, past.with(boot)) }); err != nil {
		faults = append(faults, historyFault("the next update will not be compared with this boot", err))
	}
	return faults, ctx.Err()
}

// probe repeats a failure that would roll back until the deadline, as a router may boot more slowly than we do.
func (c *check) probe(ctx context.Context, network string, excuseFor func(unplugged []string) string) (result selftest.Result, excuse string, err error) {
	nad, _ := c.layer.NAD(network)
	for {
		if result, err = selftest.Test(ctx, c.layer, nad, min(c.wait, selftest.DefaultTimeout)); err != nil || result.Outcome != selftest.Failed {
			return result, "", err
		}
		_, unplugged := netconf.Ports()
		if excuse = excuseFor(unplugged); result.Unplugged {
			excuse = "no image cures a link with no carrier"
		}
		if excuse != "" || time.Now().After(c.deadline) {
			return result, excuse, nil
		}
		fmt.Fprintf(c.log, "waiting: required network %s: %s\n", network, result.Detail)
		if err := c.pause(ctx, 10*time.Second); err != nil {
			return result, "", err
		}
	}
}

// persist repeats a call to the API server until it succeeds or the deadline has passed.
func (c *check) persist(ctx context.Context, call func() error) error {
	for {
		if err := call(); err == nil || time.Now().After(c.deadline) || c.pause(ctx, 2*time.Second) != nil {
			return err
		}
	}
}

func probeFault(result selftest.Result, excuse string) fault.Fault {
	f := fault.Fault{
		Kind: "probe-failed", Severity: fault.Error, Network: result.Network,
		Message: result.Detail + " (no rollback: " + excuse + ")",
		Cure:    "check the cable, the VLAN and the gateway, then run netlayer-node selftest --network " + result.Network,
	}
	if excuse == "" {
		f.FailsHealth, f.Message = true, fmt.Sprintf("%s worked in the previous deployment, and now: %s", result.Network, result.Detail)
		f.Cure = "compare the two images with netlayer diff"
	}
	return f
}

func historyFault(consequence string, err error) fault.Fault {
	return fault.Fault{Kind: "incomplete", Severity: fault.Warning, Message: consequence + ": " + err.Error(), Cure: "run netlayer-node health again"}
}
