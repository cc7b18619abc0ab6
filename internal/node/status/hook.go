package status

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cri"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// hook is netlayer's hold on a containerd that the platform starts itself.
type hook struct {
	layer *host.Layer
	start cri.Start
	// restart is the cure of running prepare again.
	restart string
}

// inspectHook judges by what containerd has loaded, and takes the primary network's directories from that.
func (r *inspection) inspectHook(ctx context.Context, layer *host.Layer) {
	on := layer.Platform
	if on.Embedded == nil || !r.runtimePrepared(layer.Description) {
		return
	}
	h := hook{layer, cri.LastStart(layer), "run systemctl restart " + on.RuntimeUnit(layer.Runtime, r.Server)}
	if given := h.start.Options[cri.DataDirOption].Last(); given.Value != "" &&
		!host.SameFile(layer.Path(given.Value), layer.Path(on.Embedded.DataDir)) {
		r.add(fault.RuntimeBypasses.New(
			fmt.Sprintf("%s sets data-dir to %s, and netlayer looks for the node's credentials in %s",
				given.Source, given.Value, on.Embedded.DataDir),
			fmt.Sprintf("drop data-dir and mount that storage on %s, or replace %[1]s by a link to it; then reboot",
				on.Embedded.DataDir)))
		return
	}
	if option, source := h.externalRuntime(); option != "" {
		// That runtime may read a directory that we have hooked, so only its pods can tell.
		r.bypassCure = fmt.Sprintf("drop %s, which %s sets, so that %s runs its own containerd; then reboot",
			option, source, on.Title)
		return
	}
	loaded, err := r.askContainerd(ctx, layer.Path(on.Embedded.Socket))
	if err != nil {
		return // It starts only once the platform has reached a server, and then the node's state tells.
	}
	// A template may name the layer's own directory, and the shim then keeps to the platform's.
	if dir := path.Clean(loaded.PluginConfDir); dir != device.ConfDir {
		r.settings = r.settings.Within(on, dir, loaded.PluginDirs)
	}
	if problem, cure := h.judge(loaded); problem != "" {
		r.add(fault.RuntimeBypasses.New(on.Title+"'s containerd "+problem, cure))
	}
}

func (h hook) externalRuntime() (option, source string) {
	if docker := h.start.Options[cri.DockerOption]; docker.IsOn() {
		return cri.DockerOption, docker.Last().Source
	}
	if endpoint := h.start.Options[cri.EndpointOption].Last(); endpoint.Value != "" {
		return cri.EndpointOption, endpoint.Source
	}
	return "", ""
}

func (h hook) judge(loaded *cri.Loaded) (problem, cure string) {
	templates := "the template or drop-in in " + path.Dir(h.layer.Platform.Embedded.ConfigPath)
	hasShim := func(dir string) bool { return h.layer.Has(path.Join(dir, device.ShimName)) }
	switch {
	case !loaded.Has(device.NetworkName):
		problem, cure = h.whyNotLoaded(path.Clean(loaded.PluginConfDir), templates)
		return problem + ", so pods get no extra networks", cure
	case loaded.PluginMaxConfNum != 1:
		return "loads several CNI configs, so pods get the primary network twice",
			"take max_conf_num out of " + templates + ", give the other networks as NADs, and " + h.restart
	case slices.ContainsFunc(loaded.PluginDirs, hasShim):
		return "", ""
	}
	problem = "finds no plugin netlayer in " + strings.Join(loaded.PluginDirs, " or ") + ", so no pod can start"
	for _, dir := range loaded.PluginDirs {
		if reason := h.start.Failures[path.Clean(dir)]; reason != "" {
			return problem + ": " + reason,
				"have the image provide " + dir + ", or name another directory in " + templates + "; then " + h.restart
		}
	}
	return problem, h.restart + "; a first start finds the directory only as plain text in " + templates
}

func (h hook) whyNotLoaded(dir, templates string) (problem, cure string) {
	ours := path.Join(dir, device.ConfName)
	configs, _ := libcni.ConfFiles(h.layer.Path(dir), []string{".conf", ".conflist", ".json"}) // None, if unreadable.
	slices.Sort(configs)
	problem = "reads its CNI config from " + dir
	switch {
	case h.layer.Has(ours) && len(configs) > 0 && path.Base(configs[0]) != device.ConfName:
		return fmt.Sprintf("%s, where %s comes before netlayer's", problem, path.Base(configs[0])),
			"give that file a name that sorts after " + device.ConfName
	case h.layer.Has(ours):
		return problem + ", and has not loaded netlayer's from there", h.restart
	case h.layer.Has(ours + ".cilium_bak"):
		return problem + ", where Cilium has renamed netlayer's",
			"set cni.exclusive=false in Cilium's chart, and " + h.restart
	case h.start.Failures[dir] != "":
		return problem + ", where netlayer's could not be put (" + h.start.Failures[dir] + ")",
			"name another conf_dir in " + templates + ", and " + h.restart
	}
	return problem + ", which lacks netlayer's",
		h.restart + "; a first start finds conf_dir only as plain text in " + templates
}
