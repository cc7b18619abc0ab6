// Package shim is the CNI plugin that the runtime calls. It gives an unpatched
// Multus the primary network of the moment, and corrects Multus where that
// would lose a pod's address or report a false success.
package shim

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

const annotationsCapability = "io.kubernetes.cri.pod-annotations"

// config is what the runtime sends: our entry of the static config, and its additions.
type config struct {
	CNIVersion       string                     `json:"cniVersion"`
	Platform         string                     `json:"platform"`
	IgnoreK8sAPI     bool                       `json:"ignoreK8sAPI"`
	PerSite          bool                       `json:"perSite"`
	RuntimeConfig    map[string]json.RawMessage `json:"runtimeConfig"`
	ValidAttachments json.RawMessage            `json:"cni.dev/valid-attachments"`
	// FoundIn is the directory of this config, if that is the primary network's too.
	FoundIn string `json:"foundIn"`
	device.Policy
}

// node is all that the shim uses of the device. Only tests give it other values than Plugin does.
type node struct {
	// root is the directory that stands for / in a test. It is empty on a device.
	root           string
	stdout, stderr io.Writer
	// shortTimeout is how long the API may take under ignoreK8sAPI.
	shortTimeout time.Duration
	// onTurn, if set, runs when a call leaves the queue.
	onTurn func()
	// These reach the DHCP daemon and its records.
	releaseLeases, stopRenewingLeases func(ctx context.Context, containerID string) error
	isWaitingForLease                 func(containerID string) bool
}

// path is where a file of the device is.
func (n node) path(onDevice string) string { return n.root + onDevice }

// call is one call by the runtime.
type call struct {
	node
	skel.CmdArgs
	config
	pod host.Pod
	// annotations is nil if the runtime does not pass them.
	annotations map[string]string
	platform    *platform.Platform
	settings    cni.Settings
	records     host.Store[host.Attachment]
	journal     host.Journal
	slot        cni.Slot
	// api keeps its connection from one request to the next.
	api *kube.Client
	// neverDefault lists those of the pod's NADs that never take its default route.
	neverDefault []string
	// site is the layer as an ADD found it, if it is PerSite.
	site            *host.Layer
	siteWasChanging bool
}

// Plugin returns the shim's commands.
func Plugin(ctx context.Context, stdout, stderr io.Writer) skel.CNIFuncs {
	// The shim lives for a moment on a few megabytes, and would spend part of it collecting them.
	debug.SetGCPercent(400)
	return node{
		stdout: stdout, stderr: stderr, shortTimeout: ignoreAPITimeout, onTurn: useOneProcessor,
		releaseLeases: dhcp.Release, stopRenewingLeases: dhcp.StopRenewing, isWaitingForLease: dhcp.IsWaiting,
	}.commands(ctx)
}

// useOneProcessor keeps each answer from waking a thread that finds nothing to do.
// The change costs memory, so the many shims in a full queue do not make it yet.
func useOneProcessor() { runtime.GOMAXPROCS(1) }

func (n node) commands(ctx context.Context) skel.CNIFuncs {
	wrap := func(run func(*call, context.Context) error) func(*skel.CmdArgs) error {
		return func(args *skel.CmdArgs) error {
			c := &call{
				node: n, CmdArgs: *args, pod: cni.PodFromArgs(args.Args),
				records: host.Attachments(n.path(host.AttachmentDir)),
				journal: host.Journal{Socket: n.path(host.JournalSocket), Fallback: n.stderr},
			}
			if err := c.readConfig(); err != nil {
				return types.NewError(types.ErrDecodingFailure, "read netlayer's CNI config: "+err.Error(), "")
			}
			defer c.api.Close()
			return run(c, ctx)
		}
	}
	return skel.CNIFuncs{
		Add: wrap(queued("ADD", (*call).add)), Del: wrap(queued("DEL", (*call).del)),
		Check: wrap((*call).check), Status: wrap((*call).status), GC: wrap((*call).gc),
	}
}

func (c *call) readConfig() error {
	if err := json.Unmarshal(c.StdinData, &c.config); err != nil {
		return err
	}
	c.platform = platform.Named(c.Platform)
	// Multus sends its events beside its other requests.
	c.api = &kube.Client{Kubeconfig: c.kubeconfig(), Multiplex: true}
	c.settings = cni.LoadSettings(c.root, c.platform)
	if c.FoundIn != "" {
		c.settings = c.settings.Learn(c.platform, c.FoundIn, c.Path)
	}
	// The runtime's own path was changed to find us.
	c.Path = strings.Join(c.settings.PluginPath(), ":")
	if annotations := c.RuntimeConfig[annotationsCapability]; annotations != nil {
		return json.Unmarshal(annotations, &c.annotations)
	}
	return nil
}

func (c *call) key() string { return host.AttachmentKey(c.ContainerID, c.IfName) }

func (c *call) kubeconfig() string { return c.path(c.platform.NodeKubeconfig) }

// readPrimary returns the primary network, with this call's runtimeConfig in it.
func (c *call) readPrimary() (json.RawMessage, error) {
	network, err := c.settings.PrimaryNetwork()
	if err != nil {
		return nil, cni.TryAgain("the primary network is not ready: %v", err)
	}
	return cni.InlineConfig(network, c.RuntimeConfig)
}

// libcni runs plugins as Multus would.
func (c *call) libcni(cacheDir string) *libcni.CNIConfig {
	return libcni.NewCNIConfigWithCacheDir(c.settings.PluginPath(), c.path(cacheDir), cni.Executor())
}

func (c *call) log(priority host.Priority, networks []string, format string, args ...any) {
	entry := host.JournalEntry{
		Priority: priority, Networks: networks, ContainerID: c.ContainerID, Message: fmt.Sprintf(format, args...),
	}
	if c.pod.Name != "" {
		entry.Pod = c.pod.String()
	}
	c.journal.Write(entry)
}
