// Package dhcp keeps the upstream DHCP plugin working with nobody there: it
// leads the plugin to netlayer's socket, records each lease, and hands the
// leases back to a daemon that has restarted.
package dhcp

import (
	"context"
	"encoding/json"
	"errors"
	"net"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/types/create"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/plugin"
	"github.com/netlayer/netlayer/internal/node/state"
)

const (
	runDir = device.RunDir + "/dhcp"
	// SocketPath is outside /run/cni, where another Multus's daemon would unlink it.
	SocketPath = runDir + "/dhcp.sock"

	upstreamBinary = device.BinDir + "/dhcp"
)

// Lease is an address that the daemon keeps for one interface of a pod.
type Lease struct {
	ContainerID string    `json:"containerID"`
	IfName      string    `json:"ifName"`
	Netns       string    `json:"netns"`
	Args        string    `json:"args,omitempty"`
	Pod         state.Pod `json:"pod"`
	// Network is the name in the CNI config.
	Network string          `json:"network"`
	Config  json.RawMessage `json:"config"`
	// Address is unset until a server has answered.
	Address net.IP `json:"address,omitempty"`
	// Problem says why the address is not being renewed.
	Problem string `json:"problem,omitempty"`
}

// Key names the record in its store.
func (l Lease) Key() string { return state.Key(l.ContainerID, l.IfName) }

// Leases returns the device's leases.
func Leases() state.Store[Lease] { return state.Store[Lease]{Dir: runDir + "/leases"} }

// call passes a command about the lease to the daemon, through the upstream plugin.
func (l Lease) call(ctx context.Context, command string) ([]byte, error) {
	return plugin.Run(ctx, upstreamBinary, command, skel.CmdArgs{
		ContainerID: l.ContainerID, Netns: l.Netns, IfName: l.IfName, Args: l.Args, Path: device.BinDir, StdinData: l.Config,
	})
}

// acquire has the daemon get the lease and keep renewing it.
func (l Lease) acquire(ctx context.Context) (types.Result, net.IP, error) {
	output, err := l.call(ctx, "ADD")
	if err != nil {
		return nil, nil, err
	}
	result, err := create.CreateFromBytes(output)
	if err != nil {
		return nil, nil, err
	}
	current, err := types100.NewResultFromResult(result)
	if err != nil {
		return nil, nil, err
	}
	if len(current.IPs) == 0 {
		return nil, nil, errors.New("the DHCP daemon gave no address")
	}
	return result, current.IPs[0].Address.IP, nil
}

// release ends the lease. Only a dead daemon refuses, and that one renews nothing.
func (l Lease) release(ctx context.Context) error {
	unlock, err := lock(unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	if err := Leases().Delete(l.Key()); err != nil {
		return err
	}
	_, _ = l.call(ctx, "DEL")
	return nil
}

// Release gives a container's addresses back to their servers. It must come before
// DEL, in which bridge removes the link that the message has to leave by.
func Release(ctx context.Context, containerID string) error {
	leases, err := Leases().List()
	for _, lease := range leases {
		if lease.ContainerID == containerID {
			err = errors.Join(err, lease.release(ctx))
		}
	}
	return err
}

// lock keeps an idle daemon from stopping under a call. Calls share it; the daemon takes it alone.
func lock(how int) (unlock func(), err error) { return state.Lock(runDir+"/lock", how) }
