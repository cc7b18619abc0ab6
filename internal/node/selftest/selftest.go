// Package selftest attaches the image's networks to a scratch namespace, to see whether they work on this device.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/upstream"
)

const (
	runDir        = device.RunDir + "/selftest"
	pluginTimeout = 2 * time.Minute
	// DefaultTimeout outlasts a switch port's spanning tree, and the DHCP daemon's retries.
	DefaultTimeout = time.Minute
)

// Outcome says whether a network works.
type Outcome string

// The outcomes.
const (
	Passed Outcome = "passed"
	Failed Outcome = "failed"
	// Skipped networks cannot be tested without a pod, or without disturbing one.
	Skipped Outcome = "skipped"
)

// Result is the outcome of one network's test.
type Result struct {
	Network string  `json:"network"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
	// Probed means that a gateway or a DHCP server answered.
	Probed bool `json:"probed"`
	// Unplugged means that the network failed while its link had no carrier.
	Unplugged bool `json:"unplugged"`
}

// Test attaches, probes and detaches one network. An error means that it could not even try.
func Test(ctx context.Context, layer *host.Layer, nad device.Object, timeout time.Duration) (Result, error) {
	unlock, err := lock(ctx)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	spare, early := spareVF(ctx, layer, nad)
	if early != nil {
		return *early, ctx.Err()
	}
	plan, err := newPlan(nad, layer.NADs, spare)
	if err != nil {
		return Result{Network: nad.ID(), Outcome: Skipped, Detail: err.Error()}, nil
	}
	bootID, err := layer.BootID()
	if err != nil {
		return Result{}, err
	}
	scratch, err := newScratch()
	if err != nil {
		return Result{}, err
	}
	defer scratch.close()
	t := tester{
		plan: plan, scratch: scratch, bonds: bondsOf(layer, nad.ID()),
		// The default would pass the plugins' logs on to our stderr.
		cni: libcni.NewCNIConfigWithCacheDir(cni.LoadSettings(layer.Root, layer.Platform).PluginPath(), runDir,
			&invoke.DefaultExec{RawExec: &invoke.RawExec{}}),
		// The DHCP client's ID comes from the pod's UID, and must differ even between clones with one machine ID.
		runtime: &libcni.RuntimeConf{
			ContainerID: "selftest-" + bootID, NetNS: scratch.path(), IfName: plan.ifName, Args: [][2]string{
				{"IgnoreUnknown", "1"}, {"K8S_POD_NAMESPACE", nad.Metadata.Namespace},
				{"K8S_POD_NAME", "netlayer-selftest"}, {"K8S_POD_UID", bootID},
			},
		},
	}
	result := t.run(ctx, timeout)
	result.Network = nad.ID()
	return result, ctx.Err()
}

func bondsOf(layer *host.Layer, network string) (names []string) {
	for _, u := range layer.Uplinks {
		if u.Bond != nil && slices.Contains(u.Networks, network) {
			names = append(names, u.Name)
		}
	}
	return names
}

// lock keeps two runs apart, as they share a container ID.
func lock(ctx context.Context) (unlock func(), err error) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if unlock, err := host.Lock(runDir+"/lock", unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return unlock, err
		}
	}
	return nil, ctx.Err()
}

type tester struct {
	*plan
	scratch *scratch
	cni     *libcni.CNIConfig
	runtime *libcni.RuntimeConf
	// bonds are the uplinks of that kind which the network depends on.
	bonds []string
}

func (t tester) run(ctx context.Context, timeout time.Duration) Result {
	_ = t.detach(ctx) // This frees the address of a run that was killed, and usually finds nothing.

	result, err := t.attachAndProbe(ctx, timeout)
	if err != nil {
		result = Result{Outcome: Failed, Detail: err.Error(), Unplugged: t.isUnplugged()}
		// That has no carrier either, but the image may be to blame, as for an uplink that matches nothing.
		if i := slices.IndexFunc(t.bonds, host.HasNoPorts); i >= 0 {
			result.Unplugged = false
			result.Detail += "; the bond " + t.bonds[i] + " has no port, so see netlayer-node status"
		} else if result.Unplugged {
			result.Detail += "; the link has no carrier, so check the cable"
		}
		// Errors reach us from a plugin as text only.
		if upstream.IsRangeFull(err.Error()) {
			result = Result{Outcome: Skipped, Detail: "pods have all of its addresses"}
		} else if t.spare.PCIAddress != "" && cni.IsTryAgain(err) {
			result = Result{Outcome: Skipped, Detail: "a pod has just taken the VF"}
		}
	}
	if detachErr := t.detach(ctx); detachErr != nil && err == nil {
		result = Result{Outcome: Failed, Detail: "detach: " + detachErr.Error()}
	}
	return result
}

// attach interrupts only a wait for DHCP, as a plugin that is killed midway may lose a device.
func (t tester) attach(ctx context.Context, timeout time.Duration) (types.Result, error) {
	errTimeout := errors.New("no DHCP server answered in time")
	if t.main.IPAM.Type != "dhcp" {
		ctx, timeout, errTimeout = context.WithoutCancel(ctx), pluginTimeout, errors.New("attach: the plugin hangs")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	added, err := t.cni.AddNetworkList(ctx, t.list, t.runtime)
	switch {
	case err == nil:
		return added, nil
	case ctx.Err() != nil:
		return nil, errTimeout
	}
	return nil, fmt.Errorf("attach: %w", err)
}

func (t tester) attachAndProbe(ctx context.Context, timeout time.Duration) (Result, error) {
	added, err := t.attach(ctx, timeout)
	if err != nil {
		return Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	own, gateways := addressesOf(added)
	details := []string{"attached"}
	if t.withoutIPAM {
		own, details[0] = nil, "attached without its "+t.main.IPAM.Type+" address"
	}
	for _, address := range own {
		details[0] += " " + address.String()
	}

	probed := false
	switch isGateway := t.main.Type == "bridge" && (t.main.IsGateway || t.main.IsDefaultGateway); {
	case t.main.IPAM.Type == "dhcp":
		probed, details, gateways = true, append(details, "a DHCP server answered"), nil
	case t.main.DisableContainerInterface || t.main.Type == "dummy":
		gateways = nil
	case !isGateway:
		gateways = t.main.IPAM.Gateways()
	}
	for _, gateway := range gateways {
		if gateway.Is6() && t.isRouted() {
			continue
		}
		if err := t.probe(ctx, own, gateway); err != nil {
			return Result{}, fmt.Errorf("%s, but gateway %s: %w", details[0], gateway, err)
		}
		probed, details = true, append(details, "gateway "+gateway.String()+" answered")
	}
	if !probed {
		details = append(details, "no gateway to probe")
	}
	return Result{Outcome: Passed, Detail: strings.Join(details, "; "), Probed: probed}, nil
}

// addressesOf is empty for a result of an old version that holds no address, as that cannot be converted.
func addressesOf(added types.Result) (own, gateways []netip.Addr) {
	result, err := types100.NewResultFromResult(added)
	if err != nil {
		return nil, nil
	}
	for _, config := range result.IPs {
		if address, ok := netip.AddrFromSlice(config.Address.IP); ok {
			own = append(own, address.Unmap())
		}
		if gateway, ok := netip.AddrFromSlice(config.Gateway); ok {
			gateways = append(gateways, gateway.Unmap())
		}
	}
	return own, gateways
}

// isRouted is true of ipvlan's L3 modes, in which a pod has no neighbours.
func (t tester) isRouted() bool {
	return t.main.Type == "ipvlan" && strings.HasPrefix(t.main.Mode, "l3")
}

func (t tester) probe(ctx context.Context, own []netip.Addr, gateway netip.Addr) error {
	link, err := t.scratch.LinkByName(t.ifName)
	if err != nil {
		return err
	}
	if err := t.scratch.LinkSetUp(link); err != nil {
		return err
	}
	if gateway.Is6() {
		return probeNeighbour(ctx, t.scratch.Handle, link, gateway)
	}
	var socket int
	from := netip.IPv4Unspecified()
	if t.main.Type == "ipvlan" && (t.withoutIPAM || t.isRouted()) && t.host.Link != nil {
		// An answer would not reach the ipvlan link. Its master has the same MAC and segment.
		link = t.host.Link
		socket, err = host.ARPSocket()
	} else {
		for _, address := range own {
			if address.Is4() {
				from = address
			}
		}
		err = t.scratch.namespace.Do(func(ns.NetNS) (err error) {
			socket, err = host.ARPSocket()
			return err
		})
	}
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	return probeARP(ctx, socket, link, from, gateway)
}

func (t tester) isUnplugged() bool {
	if t.spare.PCIAddress != "" {
		return t.spare.Unplugged
	}
	if found := host.InterfaceOf(t.main); found != nil && found.Link != nil {
		return found.State == host.InterfaceUnplugged
	}
	link, err := t.scratch.LinkByName(t.ifName)
	return err == nil && host.HasNoCarrier(link)
}

// detach goes on after an interrupt, since it returns the device and the address.
func (t tester) detach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pluginTimeout)
	defer cancel()
	err := errors.Join(dhcp.Release(ctx, t.runtime.ContainerID), t.cni.DelNetworkList(ctx, t.list, t.runtime))
	if t.main.Type != "host-device" || t.host.Link == nil || t.host.State == host.InterfaceDown {
		return err
	}
	// host-device always hands its link back switched off.
	link, upErr := netlinksafe.LinkByName(t.host.Link.Attrs().Name)
	if upErr == nil {
		upErr = netlink.LinkSetUp(link)
	}
	return errors.Join(err, upErr)
}
