// Package dhcp keeps the upstream DHCP plugin working unattended: it
// points the plugin at netlayer's socket, records each lease, and hands the
// leases back to a daemon that has restarted.
package dhcp

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/types/create"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
)

const (
	runDir = device.RunDir + "/dhcp"
	// SocketPath is outside /run/cni, where another Multus's daemon would unlink it.
	SocketPath = runDir + "/dhcp.sock"

	upstreamBinary = device.BinDir + "/dhcp"
)

// Lease is an address that the daemon keeps for one interface of a pod.
type Lease struct {
	ContainerID string   `json:"containerID"`
	IfName      string   `json:"ifName"`
	Netns       string   `json:"netns"`
	Args        string   `json:"args,omitempty"`
	Pod         host.Pod `json:"pod"`
	// Network is the name in the CNI config.
	Network string          `json:"network"`
	Config  json.RawMessage `json:"config"`
	// ClientID is what the server knows the lease by.
	ClientID string `json:"clientID,omitempty"`
	// Address and Server are unset until a server has answered.
	Address net.IP `json:"address,omitempty"`
	Server  net.IP `json:"server,omitempty"`
	// Router leads to a Server that is behind a relay.
	Router net.IP `json:"router,omitempty"`
	// Problem says why the address is not being renewed.
	Problem string `json:"problem,omitempty"`
}

// Key names the record in its store.
func (l Lease) Key() string { return host.AttachmentKey(l.ContainerID, l.IfName) }

// Leases returns the device's leases.
func Leases() host.Store[Lease] { return host.Store[Lease]{Dir: runDir + "/leases"} }

func leasesOf(containerID string) ([]Lease, error) {
	return Leases().ListPrefix(host.AttachmentKey(containerID, ""))
}

// IsWaiting reports whether the container is waiting for a server's answer.
func IsWaiting(containerID string) bool {
	leases, _ := leasesOf(containerID) // Nobody waits for one that cannot be read.
	return slices.ContainsFunc(leases, func(l Lease) bool { return l.Address == nil })
}

// call passes a command about the lease to the daemon, through the upstream plugin.
func (l Lease) call(ctx context.Context, command string) ([]byte, error) {
	return cni.RunPlugin(ctx, upstreamBinary, command, skel.CmdArgs{
		ContainerID: l.ContainerID,
		Netns:       l.Netns,
		IfName:      l.IfName,
		Args:        l.Args,
		Path:        device.BinDir,
		StdinData:   l.Config,
	})
}

// acquire has the daemon get the lease and keep renewing it, and returns the lease as granted.
func (l Lease) acquire(ctx context.Context) (Lease, types.Result, error) {
	capture, err := l.captureAck()
	if err != nil {
		return l, nil, err
	}
	defer capture.Close()
	output, err := l.call(ctx, "ADD")
	if err != nil {
		return l, nil, err
	}
	result, err := create.CreateFromBytes(output)
	if err != nil {
		return l, nil, err
	}
	current, err := types100.NewResultFromResult(result)
	if err != nil {
		return l, nil, err
	}
	if len(current.IPs) == 0 {
		return l, nil, errors.New("the DHCP daemon gave no address")
	}
	l.Address, l.Server = current.IPs[0].Address.IP, capture.serverOr(l.Server)
	l.Router = routerTo(l.Server, current.IPs[0])
	return l, result, nil
}

// routerTo is nil for a server on the lease's own subnet.
func routerTo(server net.IP, granted *types100.IPConfig) net.IP {
	if granted.Address.Contains(server) {
		return nil
	}
	return granted.Gateway
}

// lock keeps an idle daemon from stopping under a call. Calls share it; the daemon takes it alone.
func lock(how int) (unlock func(), err error) { return host.Lock(runDir+"/lock", how) }
