package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/node/boot"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/selftest"
	"github.com/netlayer/netlayer/internal/node/status"
)

// compare holds the site and the required networks against the Node's history, and adds a healthy boot to it.
// The name is empty if the API server does not answer.
func (c *check) compare(ctx context.Context, name string) ([]fault.Fault, error) {
	if name == "" {
		_, lost, err := c.judgeSite(ctx, witness{})
		return lost, err
	}
	id, err := deploymentID(c.layer)
	if err != nil {
		return nil, err
	}
	client := kube.New(c.layer.NodeKubeconfig())
	defer client.Close()
	var node kube.Node
	if err := c.retry(ctx, func() (err error) {
		node, err = client.Node(ctx, name)
		return err
	}); err != nil {
		_, lost, siteErr := c.judgeSite(ctx, witness{})
		return append(lost, historyFault("required networks were not probed", err)), cmp.Or(ctx.Err(), siteErr)
	}

	past, thisBoot := historyOf(node), deployment{ID: id}
	// A boot with no hostname may have registered a Node of its own, which knows nothing of the earlier ones.
	started, _ := boot.Time(c.layer)
	stranger := c.layer.Site != nil && isNameless(*c.layer.Site) && node.Metadata.Created.After(started)
	before, faults, err := c.judgeSite(ctx, witness{!stranger, past, id})
	if err != nil {
		return nil, err
	}
	if c.site != nil {
		thisBoot.Site = standingOf(c.site)
		faults = append(faults, c.requiredButWaiting(before)...)
	}
	if slices.ContainsFunc(faults, fault.Fault.FailsHealth) {
		return faults, nil
	}
	failed, err := c.probeRequired(ctx, past.at(c.site), &thisBoot)
	if err != nil {
		return nil, err
	}
	// A device that has no values, and has never had a required network, needs no history.
	if faults = append(faults, failed...); slices.ContainsFunc(faults, fault.Fault.FailsHealth) ||
		len(past) == 0 && len(thisBoot.Passed) == 0 && c.site == nil {
		return faults, nil
	}
	if err := c.retry(ctx,
		func() error { return client.AnnotateNode(ctx, name, historyKey, past.with(thisBoot)) }); err != nil {
		faults = append(faults, historyFault("the next update will not be compared with this boot", err))
	}
	return faults, ctx.Err()
}

// requiredButWaiting counts a required network that lacks a value as a failed probe.
func (c *check) requiredButWaiting(before *previous) (faults []fault.Fault) {
	for _, waiting := range c.site.Site.Waiting {
		if !waiting.Required {
			continue
		}
		detail := "it waits for a value for " + strings.Join(waiting.Missing, ", ")
		fmt.Fprintf(c.log, "required network %s %s: %s\n", waiting.Network, selftest.Failed, detail)
		lost := before.hadUp(waiting, c.site)
		if lost {
			detail += ", and was up in the previous deployment"
		} else {
			detail += " (no rollback: no update has taken the value away)"
		}
		faults = append(faults,
			fault.ProbeFailed.When(lost).New(detail, status.CureOfWaiting(&c.site.Site, waiting)).On(waiting.Network))
	}
	return faults
}

// probeRequired notes in thisBoot what it finds.
func (c *check) probeRequired(ctx context.Context, past history, thisBoot *deployment) ([]fault.Fault, error) {
	var faults []fault.Fault
	for _, network := range c.layer.Networks {
		if !network.Required {
			continue
		}
		result, err := c.probe(ctx, past, thisBoot.ID, network.ID())
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(c.log, "required network %s %s: %s\n", result.Network, result.Outcome, result.Detail)
		switch result.Outcome {
		case selftest.Passed:
			thisBoot.Passed = append(thisBoot.Passed, network.ID())
			thisBoot.Plugged, _ = host.Ports()
		case selftest.Failed:
			faults = append(faults, result.fault())
			if result.regressed {
				thisBoot.regressed = append(thisBoot.regressed, network.ID())
			}
		}
	}
	return faults, nil
}

// probeResult is a probe's result and, if it failed, how that compares with the history.
type probeResult struct {
	selftest.Result
	// noRollbackReason is empty if the deployment is to blame.
	noRollbackReason string
	// regressed says that the deployment's own earlier pass no longer holds.
	regressed bool
}

// probe repeats a failure that would count until the deadline, as a router may boot more slowly than we do.
func (c *check) probe(ctx context.Context, past history, id, network string) (probeResult, error) {
	nad, _ := c.layer.NAD(network)
	for {
		result, err := selftest.Test(ctx, c.layer, nad, min(c.timeout, selftest.DefaultTimeout))
		if err != nil || result.Outcome != selftest.Failed {
			return probeResult{Result: result}, err
		}
		if result.Unplugged {
			return probeResult{Result: result, noRollbackReason: "no image cures a link with no carrier"}, nil
		}
		_, unplugged := host.Ports()
		reason := past.noRollbackReason(id, network, unplugged)
		r := probeResult{result, reason, past.contradicts(id, network, unplugged)}
		if r.noRollbackReason != "" && !r.regressed || time.Now().After(c.deadline) {
			return r, nil
		}
		fmt.Fprintf(c.log, "waiting: required network %s: %s\n", network, result.Detail)
		if err := c.sleep(ctx, 10*time.Second); err != nil {
			return r, err
		}
	}
}

// retry repeats a call to the API server until it succeeds or the deadline has passed.
func (c *check) retry(ctx context.Context, call func() error) error {
	for {
		if err := call(); err == nil || time.Now().After(c.deadline) || c.sleep(ctx, 2*time.Second) != nil {
			return err
		}
	}
}

func (r probeResult) fault() fault.Fault {
	message := r.Detail + " (no rollback: " + r.noRollbackReason + ")"
	cure := "check the cable, the VLAN and the gateway, then run netlayer-node selftest --network " + r.Network
	if r.noRollbackReason == "" {
		message = fmt.Sprintf("%s worked in the previous deployment, and now: %s", r.Network, r.Detail)
		cure = "compare the two images with netlayer diff"
	}
	return fault.ProbeFailed.When(r.noRollbackReason == "").New(message, cure).On(r.Network)
}

func historyFault(consequence string, err error) fault.Fault {
	return fault.Incomplete.New(consequence+": "+err.Error(), "run netlayer-node health again")
}
