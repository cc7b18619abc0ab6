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
	"github.com/netlayer/netlayer/internal/node/host"
)

const (
	// maxSlotTime is when a call yields its slot, whatever it waits for. It outlasts the API's timeouts.
	maxSlotTime = 15 * time.Second
	// dhcpInterval is how often a call checks whether it is waiting for a DHCP server.
	dhcpInterval = 500 * time.Millisecond
)

// queued makes a command wait for a slot, so that its timeouts measure the API and not the queue.
func queued(verb string, run func(*call, context.Context) error) func(*call, context.Context) error {
	return func(c *call, ctx context.Context) (err error) {
		if err := cni.RecordArrival(); err != nil {
			return err
		}
		caller := os.Getppid()
		if c.slot, err = cni.AcquireSlot(c.path(cni.QueuePath), verb+" "+c.queueGroup()); err != nil {
			// A DEL must get through even then.
			c.log(host.PriorityWarning, nil, "going on outside the queue: %v", err)
		}
		defer c.slot.Release()
		if verb == "ADD" && os.Getppid() != caller {
			return cni.TryAgain("the runtime ended while the pod waited in the queue")
		}
		if c.onTurn != nil {
			c.onTurn()
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go c.yieldWhenWaiting(ctx)
		return run(c, ctx)
	}
}

// queueGroup is the same for pods that ask for the same networks. A pod whose request is unknown has one to itself.
func (c *call) queueGroup() string {
	if c.annotations == nil {
		return c.ContainerID
	}
	return c.annotations[device.DefaultNetworkAnnotation] + " " +
		strings.Join(slices.Sorted(slices.Values(c.requested())), ",")
}

func (c *call) yieldWhenWaiting(ctx context.Context) {
	for began := time.Now(); command.Sleep(ctx, dhcpInterval); {
		if c.isWaitingForLease(c.ContainerID) || time.Since(began) > maxSlotTime {
			c.slot.Yield()
			return
		}
	}
}
