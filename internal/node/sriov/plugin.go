package sriov

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/containernetworking/cni/pkg/invoke"
	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/types/create"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/command"
)

// PassOn replaces the process with the user's own sriov plugin, unless the call is for a pool or is not for a network.
func PassOn() *types.Error {
	verb := os.Getenv("CNI_COMMAND")
	if verb == "" {
		return nil
	}
	config, err := command.PeekStdin()
	if err != nil {
		return types.NewError(types.ErrIOFailure, "read the config: "+err.Error(), "")
	}
	if cniconf.ParseInput(cniconf.SRIOV, config).Pool != "" {
		return nil
	}
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("CNI_PATH")), func(dir string) bool {
		return filepath.Clean(dir) == device.IPAMDir
	})
	path, err := invoke.FindInPath(cniconf.SRIOV, append(dirs, device.BinDir))
	if err != nil && verb == "VERSION" {
		return nil
	} else if err != nil {
		return types.NewError(types.ErrInvalidNetworkConfig, "the network names no pool, and: "+err.Error(), "")
	}
	err = unix.Exec(path, append([]string{path}, os.Args[1:]...), os.Environ())
	return types.NewError(types.ErrInternal, fmt.Sprintf("run %s: %v", path, err), "")
}

// Plugin is the CNI plugin of a sriov network that names a pool.
func Plugin(ctx context.Context, stdout io.Writer) skel.CNIFuncs {
	n := nodeAt("/")
	return skel.CNIFuncs{
		Add:   func(call *skel.CmdArgs) error { return n.add(ctx, call, stdout) },
		Del:   func(call *skel.CmdArgs) error { return n.del(ctx, call) },
		Check: n.check,
	}
}

func (n node) add(ctx context.Context, call *skel.CmdArgs, stdout io.Writer) error {
	c, err := readConfig(call)
	if err != nil {
		return types.NewError(types.ErrInvalidNetworkConfig, err.Error(), "")
	}
	held, result, err := n.take(ctx, call, c)
	if err != nil {
		return err
	}
	if result, err = attach(ctx, call, held, result); err != nil {
		// host-device leaves the interface in the pod if the IPAM fails.
		_ = n.del(ctx, call)
		return err
	}
	if held.OriginalLink != nil {
		announce(call.Netns, call.IfName, result.IPs)
	}
	converted, err := result.GetAsVersion(c.CNIVersion)
	if err != nil {
		return err
	}
	return converted.PrintTo(stdout)
}

// take claims a VF and sets it up. The result has only its interface.
func (n node) take(ctx context.Context, call *skel.CmdArgs, c config) (claim, *types100.Result, error) {
	unlock, err := n.lock(ctx)
	if err != nil {
		return claim{}, nil, err
	}
	defer unlock()
	pool, err := n.poolFor(c)
	if err != nil {
		return claim{}, nil, err
	}
	if earlier, found := n.claimOf(call.ContainerID, call.IfName); found {
		return claim{}, nil, fmt.Errorf("the pod has the VF %s as %s already", earlier.PCIAddress, call.IfName)
	}
	chosen, err := n.choose(pool, c.DeviceID)
	if err != nil {
		return claim{}, nil, err
	}
	held := claim{
		PCIAddress: chosen.PCIAddress, PF: pool.PF, Index: chosen.Index,
		holder: holder{call.ContainerID, call.IfName, call.Netns, cni.PodFromArgs(call.Args)},
	}
	if _, held.Original, err = n.portOf(held).read(); err != nil {
		return claim{}, nil, err
	}
	if !pool.VFIO {
		original, err := readLink(n.function(held.PCIAddress))
		if err != nil {
			return claim{}, nil, err
		}
		held.OriginalLink = &original
	}
	if err := n.claims().Put(held); err != nil {
		return claim{}, nil, err
	}
	link, err := n.configure(held, c, pool.MTU)
	if err != nil {
		return claim{}, nil, errors.Join(err, n.release(held))
	}
	return held, &types100.Result{Interfaces: []*types100.Interface{{
		Name: call.IfName, Sandbox: call.Netns, Mac: link.MAC, Mtu: link.MTU, PciID: held.PCIAddress,
	}}}, nil
}

func (n node) poolFor(c config) (state, error) {
	pool, err := n.pool(c.Pool, c.DeviceID)
	switch {
	case err != nil:
		return pool, err
	case pool.Resource != "" && c.DeviceID == "":
		return pool, types.NewError(types.ErrInvalidNetworkConfig, fmt.Sprintf(
			"the pod has requested no VF of the pool %s for this network; "+
				"add %s: 1 for each such network to a container's resources.limits", pool.Name, pool.Resource), "")
	}
	return pool, nil
}

func (n node) configure(held claim, c config, mtu int) (linkSettings, error) {
	want, err := c.forVF(held)
	if err == nil {
		err = n.portOf(held).set(want)
	}
	switch {
	case err != nil:
		return linkSettings{}, err
	case held.OriginalLink != nil:
		link := linkSettings{cmp.Or(c.MAC, held.OriginalLink.MAC), cmp.Or(c.MTU, mtu, held.OriginalLink.MTU)}
		return link, setLink(n.function(held.PCIAddress), link)
	case want.MAC == noMAC: // The program in the pod will pick one.
		return linkSettings{}, nil
	}
	return linkSettings{MAC: want.MAC}, nil
}

func attach(ctx context.Context, call *skel.CmdArgs, held claim, own *types100.Result) (*types100.Result, error) {
	config, err := forHostDevice(call.StdinData, held.PCIAddress)
	if err != nil {
		return nil, err
	}
	output, err := run(ctx, cniconf.HostDevice, "ADD", *call, config)
	if err != nil {
		return nil, err
	}
	added, err := create.CreateFromBytes(output)
	if err != nil {
		return nil, fmt.Errorf("read host-device's result: %w", err)
	}
	result, err := types100.NewResultFromResult(added)
	if err != nil {
		return nil, fmt.Errorf("read host-device's result: %w", err)
	}
	result.Interfaces = own.Interfaces
	return result, nil
}

func run(ctx context.Context, plugin, verb string, call skel.CmdArgs, config []byte) ([]byte, error) {
	path, err := invoke.FindInPath(plugin, filepath.SplitList(call.Path))
	if err != nil {
		return nil, err
	}
	call.StdinData = config
	return cni.RunPlugin(ctx, path, verb, call)
}

// del frees the address even with no claim, since an IPAM's records outlive a power cut.
func (n node) del(ctx context.Context, call *skel.CmdArgs) error {
	var ipamErr error
	if ipam := cniconf.ParseInput(cniconf.SRIOV, call.StdinData).IPAM.Type; ipam != "" {
		_, ipamErr = run(ctx, ipam, "DEL", *call, call.StdinData)
	}
	held, found := n.claimOf(call.ContainerID, call.IfName)
	if !found {
		return ipamErr
	}
	if !held.hasEnded() {
		// If this fails, the kernel hands the interface back as the namespace ends.
		_, _ = run(ctx, cniconf.HostDevice, "DEL", *call, fmt.Appendf(nil,
			`{"cniVersion":%q,"name":"pool","pciBusID":%q}`, cniconf.DefaultVersion, held.PCIAddress))
	}
	unlock, err := n.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// Another ADD may have taken the VF back meanwhile, and have it by now.
	if held, found = n.claimOf(call.ContainerID, call.IfName); found {
		err = n.release(held)
	}
	return cmp.Or(ipamErr, err)
}

// check compares only the VLAN. A pod may change its MAC, and drivers do not report all that they accept.
func (n node) check(call *skel.CmdArgs) error {
	held, found := n.claimOf(call.ContainerID, call.IfName)
	if !found {
		return fmt.Errorf("the pod has no VF as %s", call.IfName)
	}
	c, err := readConfig(call)
	if err != nil {
		return err
	}
	_, have, err := n.portOf(held).read()
	if err == nil && c.VLAN != nil && *c.VLAN != have.VLAN {
		return fmt.Errorf("the VF %s is on VLAN %d, not %d", held.PCIAddress, have.VLAN, *c.VLAN)
	}
	return err
}
