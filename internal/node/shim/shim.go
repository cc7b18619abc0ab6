// Package shim is the CNI plugin that the runtime calls. It gives an unpatched
// Multus the primary network of the moment, and corrects Multus where that
// would lose a pod's address or report a false success.
package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
)

const annotationsCapability = "io.kubernetes.cri.pod-annotations"

// config is what the runtime sends: our entry of the static config, and its additions.
type config struct {
	CNIVersion       string                     `json:"cniVersion"`
	Platform         string                     `json:"platform"`
	IgnoreK8sAPI     bool                       `json:"ignoreK8sAPI"`
	RuntimeConfig    map[string]json.RawMessage `json:"runtimeConfig"`
	ValidAttachments json.RawMessage            `json:"cni.dev/valid-attachments"`
}

// call is one call by the runtime.
type call struct {
	skel.CmdArgs
	config
	pod host.Pod
	// annotations is nil if the runtime does not pass them.
	annotations map[string]string
	platform    *platform.Platform
	settings    cni.Settings
	records     host.Store[host.Attachment]
	stdout      io.Writer
	journal     host.Journal
	slot        cni.Slot
}

// Plugin returns the shim's commands.
func Plugin(ctx context.Context, stdout, stderr io.Writer) skel.CNIFuncs {
	wrap := func(run func(*call, context.Context) error) func(*skel.CmdArgs) error {
		return func(args *skel.CmdArgs) error {
			c := &call{
				CmdArgs: *args, pod: cni.PodFromArgs(args.Args), records: host.Attachments(host.AttachmentDir),
				stdout: stdout, journal: host.Journal{Socket: host.JournalSocket, Fallback: stderr},
			}
			if err := c.readConfig(); err != nil {
				return types.NewError(types.ErrDecodingFailure, "read netlayer's CNI config: "+err.Error(), "")
			}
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
	c.settings = cni.LoadSettings(c.platform)
	// The runtime's own path was changed to find us.
	c.Path = strings.Join(c.settings.PluginPath(), ":")
	if annotations := c.RuntimeConfig[annotationsCapability]; annotations != nil {
		return json.Unmarshal(annotations, &c.annotations)
	}
	return nil
}

func (c *call) key() string { return host.AttachmentKey(c.ContainerID, c.IfName) }

// readPrimary returns the primary network, with this call's runtimeConfig in it.
func (c *call) readPrimary() (json.RawMessage, error) {
	network, err := c.settings.PrimaryNetwork()
	if err != nil {
		return nil, tryAgain("the primary network is not ready: %v", err)
	}
	return cni.InlineConfig(network, c.RuntimeConfig)
}

// libcni runs plugins as Multus would, on the same cache.
func (c *call) libcni() *libcni.CNIConfig {
	return libcni.NewCNIConfigWithCacheDir(c.settings.PluginPath(), multusDir, cni.Executor())
}

func (c *call) log(priority host.Priority, networks []string, format string, args ...any) {
	entry := host.JournalEntry{Priority: priority, Networks: networks, ContainerID: c.ContainerID, Message: fmt.Sprintf(format, args...)}
	if c.pod.Name != "" {
		entry.Pod = c.pod.String()
	}
	c.journal.Write(entry)
}

func tryAgain(format string, args ...any) error {
	return types.NewError(types.ErrTryAgainLater, fmt.Sprintf(format, args...), "")
}

func isTryAgain(err error) bool {
	reported, ok := errors.AsType[*types.Error](err)
	return ok && reported.Code == types.ErrTryAgainLater
}
