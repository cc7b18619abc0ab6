package dhcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/upstream"
)

var errNoServer = errors.New("no DHCP server answered; check the cable, the VLAN and the server")

// Plugin is the IPAM plugin that a network of type dhcp finds first.
func Plugin(ctx context.Context, stdout io.Writer) skel.CNIFuncs {
	// A network that names a daemon of its own goes straight to the upstream plugin.
	wrap := func(command string, ours func(Lease) error) func(*skel.CmdArgs) error {
		return func(call *skel.CmdArgs) error {
			lease, isOurs, err := newLease(call)
			if err != nil {
				return err
			}
			if isOurs {
				return ours(lease)
			}
			output, err := cni.RunPlugin(ctx, upstreamBinary, command, *call)
			if err == nil {
				_, err = stdout.Write(output)
			}
			return err
		}
	}
	return skel.CNIFuncs{
		Add:   wrap("ADD", func(lease Lease) error { return add(ctx, lease, stdout) }),
		Check: wrap("CHECK", check),
		Del: wrap("DEL", func(lease Lease) error {
			if _, err := Leases().Get(lease.Key()); errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			// Release comes before any DEL but that which undoes a failed ADD.
			return lease.stopRenewing(ctx)
		}),
	}
}

// newLease points the call's config at our socket, unless it names another, and gives it a client ID.
func newLease(call *skel.CmdArgs) (lease Lease, ours bool, err error) {
	var config map[string]json.RawMessage
	var parts struct {
		Name string                     `json:"name"`
		IPAM map[string]json.RawMessage `json:"ipam"`
	}
	var known struct {
		IPAM struct {
			DaemonSocketPath string
			Provide          []providedOption
		}
	}
	if err := errors.Join(
		json.Unmarshal(call.StdinData, &config), json.Unmarshal(call.StdinData, &parts),
		json.Unmarshal(call.StdinData, &known),
	); err != nil {
		return lease, false, fmt.Errorf("read the config: %w", err)
	}
	if parts.IPAM == nil {
		return lease, false, errors.New("dhcp is an IPAM plugin: name it in the ipam of another plugin")
	}
	if path := known.IPAM.DaemonSocketPath; path != "" && path != cniconf.DHCPSocket && path != SocketPath {
		return lease, false, nil
	}
	lease = Lease{
		ContainerID: call.ContainerID, IfName: call.IfName, Netns: call.Netns, Args: call.Args,
		Pod: cni.PodFromArgs(call.Args), Network: parts.Name, ClientID: providedClientID(known.IPAM.Provide, call.Args),
	}
	// Without a pod there is nothing stable to hash, and the plugin's own ID serves.
	if lease.ClientID == "" && lease.Pod.Name != "" {
		lease.ClientID = lease.stableClientID()
		if parts.IPAM["provide"], err = json.Marshal(append(known.IPAM.Provide,
			providedOption{Option: clientIDOption, Value: lease.ClientID})); err != nil {
			return lease, false, err
		}
	}
	parts.IPAM["daemonSocketPath"] = json.RawMessage(`"` + SocketPath + `"`)
	if config["ipam"], err = json.Marshal(parts.IPAM); err != nil {
		return lease, false, err
	}
	lease.Config, err = json.Marshal(config)
	return lease, true, err
}

func add(ctx context.Context, lease Lease, stdout io.Writer) error {
	unlock, err := lock(unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	// Recorded first, so that DEL finds the lease even if we are killed while waiting.
	if err := Leases().Put(lease); err != nil {
		return err
	}
	lease, result, err := lease.acquireWithBreaker(ctx)
	if err != nil {
		return errors.Join(err, Leases().Delete(lease.Key()))
	}
	// This fails if /run is full, or if the pod's DEL has run meanwhile.
	if err := Leases().Replace(lease); err != nil {
		return errors.Join(fmt.Errorf("record the DHCP lease: %w", err), lease.stopRenewing(ctx))
	}
	// A daemon that restarted just before the record was made would never renew the lease.
	// To any other, this is a no-op.
	if _, err := lease.call(ctx, "ADD"); err != nil {
		return errors.Join(explain(err), lease.stopRenewing(ctx))
	}
	return result.PrintTo(stdout)
}

// acquireWithBreaker keeps the pods of a queue from waiting for an absent server one after another.
func (l Lease) acquireWithBreaker(ctx context.Context) (Lease, types.Result, error) {
	_, done, err := l.breaker().Allow()
	if err != nil {
		return l, nil, fmt.Errorf("%w (%w)", errNoServer, err)
	}
	l, result, err := l.acquire(ctx)
	if err != nil {
		err = explain(err)
	}
	done(errors.Is(err, errNoServer))
	return l, result, err
}

// breaker is one for each name and link, since NADs of two namespaces may share a name.
func (l Lease) breaker() cni.Breaker {
	config, _ := cniconf.Parse(string(l.Config)) // newLease wrote it.
	link := fmt.Appendf(nil, "%q", config.Name)
	for _, p := range config.Plugins {
		link = fmt.Appendf(link, " %q %q %q %q %d %d", p.Bridge, p.Master, p.Device, p.DeviceID, p.VLAN, p.VlanID)
	}
	return cni.Breaker(fmt.Sprintf("%s/dhcp-%x", cni.BreakerDir, crc32.ChecksumIEEE(link)))
}

func check(lease Lease) error {
	held, err := Leases().Get(lease.Key())
	if err != nil {
		return fmt.Errorf("%s has no DHCP lease: %w", lease.IfName, err)
	}
	if held.Problem != "" {
		return errors.New(held.Problem)
	}
	return nil
}

// explain rewords the two failures that people meet. They reach us as text only.
func explain(err error) error {
	switch text := err.Error(); {
	case upstream.IsDHCPTimeout(text):
		return errNoServer
	case upstream.IsDHCPDaemonDown(text):
		return fmt.Errorf("nothing listens on %s; see systemctl status netlayer-dhcp.socket", SocketPath)
	}
	return err
}
