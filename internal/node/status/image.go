package status

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// image is what cannot change during a boot.
type image struct {
	// binaries holds only those that the image should have.
	binaries, modules map[string]Presence
	faults            []fault.Fault
}

func (s system) inspectImage(ctx context.Context, layer *host.Layer) image {
	i := image{binaries: map[string]Presence{}, modules: map[string]Presence{}}
	config := path.Join(device.ConfDir, device.ConfName)
	if _, err := libcni.NetworkConfFromFile(layer.Path(config)); err != nil {
		i.addBroken("the runtime's CNI config cannot be used: " + err.Error())
	}

	i.faults = append(i.faults, s.platformFaults(ctx, layer)...)

	used, baked := []string{device.ShimName, "multus"}, []string{device.ShimName, "multus"}
	for _, network := range layer.Networks {
		used = append(used, network.Plugins...)
	}
	for _, component := range layer.Components {
		baked = append(baked, component.Binaries...)
	}
	for _, name := range baked {
		if _, seen := i.binaries[name]; !seen && name != path.Base(device.NodeBinary) {
			// An asset may bring daemons too, so only what is known to be a plugin is run.
			i.binaries[name] = i.inspectBinary(ctx, layer.Path(device.BinaryPath(name)), slices.Contains(used, name))
		}
	}

	release, index := moduleIndex(layer)
	for _, network := range layer.Networks {
		for _, module := range network.Modules {
			if i.modules[module] = modulePresence(layer, index, module); i.modules[module] == Absent {
				i.faults = append(i.faults, fault.ModuleMissing.New(
					fmt.Sprintf("kernel %s has no module %s", release, module),
					"add the package that has it, such as kernel-modules-extra, to the base image",
				).On(network.ID()))
			}
		}
	}
	return i
}

func (i *image) addBroken(message string) {
	const cure = "rebuild the image, and see that no later step changes netlayer's files"
	i.faults = append(i.faults, fault.LayerBroken.New(message, cure))
}

func (i *image) inspectBinary(ctx context.Context, file string, run bool) Presence {
	if _, err := os.Stat(file); err != nil {
		i.addBroken(file + " is missing")
		return Absent
	}
	if !run {
		return Present
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	answer, err := cni.RunPlugin(ctx, file, "VERSION", skel.CmdArgs{StdinData: []byte(`{"cniVersion":"1.0.0"}`)})
	// The oldest plugins refuse the command, in the protocol's own way.
	_, refused := errors.AsType[*types.Error](err)
	switch {
	case refused || err == nil && strings.Contains(string(answer), "supportedVersions"):
		return Present
	case ctx.Err() != nil:
		return Unknown
	case err == nil:
		err = fmt.Errorf("%s does not answer as a CNI plugin", file)
	}
	i.addBroken(err.Error())
	return Broken
}

// moduleIndex lists the running kernel's modules, built in or not. It is empty if the system has no such list.
func moduleIndex(layer *host.Layer) (release, index string) {
	var system unix.Utsname
	_ = unix.Uname(&system) // It cannot fail on memory of our own.
	release = unix.ByteSliceToString(system.Release[:])
	loadable, err := os.ReadFile(layer.Path("/usr/lib/modules", release, "modules.dep"))
	builtIn, builtInErr := os.ReadFile(layer.Path("/usr/lib/modules", release, "modules.builtin"))
	if err != nil || builtInErr != nil {
		return release, ""
	}
	return release, strings.ReplaceAll(string(loadable)+string(builtIn), "-", "_")
}

func modulePresence(layer *host.Layer, index, module string) Presence {
	switch {
	case layer.Has("/sys/module/"+module) || strings.Contains(index, "/"+module+".ko"):
		return Present
	case index == "":
		return Unknown
	}
	return Absent
}
