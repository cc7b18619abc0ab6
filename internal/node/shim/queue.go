package shim

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/host"
)

const (
	turnsPath = device.RunDir + "/turns"
	// longestTurn is when a call counts as waiting, whatever for. It outlasts the API's timeouts.
	longestTurn = 15 * time.Second
	// dhcpInterval is how often a call looks whether it is waiting for a DHCP server.
	dhcpInterval = 500 * time.Millisecond
)

// inTurn makes a command wait for its turn, so that its timeouts measure the API and not the queue.
func inTurn(verb string, run func(*call, context.Context) error) func(*call, context.Context) error {
	return func(c *call, ctx context.Context) (err error) {
		if err := cni.Arrive(); err != nil {
			return err
		}
		caller := os.Getppid()
		if c.turn, err = cni.TakeTurn(turnsPath, verb+" "+c.lane()); err != nil {
			// A DEL must get through even then.
			c.log(host.PriorityWarning, nil, "going on without a turn: %v", err)
		}
		defer c.turn.End()
		if verb == "ADD" && os.Getppid() != caller {
			return tryAgain("the runtime ended while the pod waited for its turn")
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go c.yieldWhenWaiting(ctx)
		return run(c, ctx)
	}
}

// lane is the same for pods that ask for the same networks. A pod whose request is unknown has one to itself.
func (c *call) lane() string {
	if c.annotations == nil {
		return c.ContainerID
	}
	return c.annotations[cni.DefaultNetworkAnnotation] + " " + strings.Join(slices.Sorted(slices.Values(c.requested())), ",")
}

func (c *call) yieldWhenWaiting(ctx context.Context) {
	for began := time.Now(); command.Sleep(ctx, dhcpInterval); {
		if dhcp.IsAwaited(c.ContainerID) || time.Since(began) > longestTurn {
			c.turn.Yield()
			return
		}
	}
}
