package try

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"
	"github.com/containernetworking/plugins/pkg/ns"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/podroute"
)

// longestReason bounds what a plugin can make us print.
const longestReason = 2000

var errHangs = errors.New("did not finish")

// trial is a job in its sandbox, whose own network namespace is the device's.
type trial struct {
	*job
	invoke.DefaultExec
	pod ns.NetNS
	// before names the interfaces that the pod has without the network.
	before []string
	// running is the plugin that was started last.
	running atomic.Pointer[cniconf.Plugin]
}

func (j *job) run() Result {
	t := &trial{job: j, DefaultExec: invoke.DefaultExec{RawExec: &invoke.RawExec{}}}
	config, _ := cniconf.ParseNAD(j.NAD) // The plan has read it.
	for _, module := range config.Modules() {
		if slices.Contains(j.Unloaded, module) {
			return Result{Outcome: NotTried, Reason: fmt.Sprintf("loading the kernel module %s could give this "+
				"machine interfaces; run sudo modprobe %[1]s first", module)}
		}
	}
	if err := t.makeUp(config.Main()); err != nil {
		return Result{Outcome: NotTried, Reason: cmp.Or(t.lackOf(config.Main(), err),
			"this machine cannot make up what it needs: "+err.Error())}
	}
	result := Result{Outcome: Passed, Pod: j.Request.Pod, MadeUp: j.MadeUp}
	if err := t.addAndDelete(config, &result); err != nil {
		if plugin := t.running.Load(); plugin != nil && !errors.Is(err, errHangs) {
			if lack := t.lackOf(*plugin, err); lack != "" {
				return Result{Outcome: NotTried, Reason: lack}
			}
		}
		result.Outcome, result.Reason = Failed, strings.TrimSpace(err.Error())
		if len(result.Reason) > longestReason {
			result.Reason = strings.ToValidUTF8(result.Reason[:longestReason], "") + "…"
		}
	}
	return result
}

func (t *trial) addAndDelete(config cniconf.Config, result *Result) error {
	list, err := t.list(config)
	if err != nil {
		return err
	}
	cni, call := libcni.NewCNIConfig([]string{pluginDir}, t), t.call()
	if err := t.inTime("ADD", func(ctx context.Context) error {
		_, err := cni.AddNetworkList(ctx, list, call)
		return err
	}); err != nil {
		return err
	}
	if err := t.pod.Do(func(ns.NetNS) error {
		if err := t.applyRoutes(); err != nil {
			return err
		}
		return t.inspect(result)
	}); err != nil {
		return err
	}
	return t.inTime("DEL", func(ctx context.Context) error { return cni.DelNetworkList(ctx, list, call) })
}

// applyRoutes does to the current namespace what a device does after the plugins.
func (t *trial) applyRoutes() error {
	t.running.Store(nil)
	if t.NAD.Metadata.Annotations[device.DefaultRouteAnnotation] == device.DefaultRouteNever {
		return podroute.BarDefault(t.Request.Interface)
	}
	for _, gateway := range t.Request.DefaultRoute {
		if err := podroute.SetDefault(t.Request.Interface, gateway.AsSlice()); err != nil {
			return fmt.Errorf("set the default route to %s: %w", gateway, err)
		}
	}
	return nil
}

// inTime leaves a plugin that hangs to end with the sandbox.
func (t *trial) inTime(command string, work func(context.Context) error) error {
	done := make(chan error, 1)
	go func() { done <- work(context.Background()) }()
	select {
	case err := <-done:
		return err
	case <-time.After(t.Timeout):
		plugin := cmp.Or(t.running.Load(), &cniconf.Plugin{Binary: "the plugin"})
		return fmt.Errorf("%s %w its %s in %s, and was ended; --timeout gives it longer",
			plugin.Binary, errHangs, command, t.Timeout)
	}
}

// ExecPlugin notes which plugin of a chain runs.
func (t *trial) ExecPlugin(ctx context.Context, file string, stdin []byte, environment []string) ([]byte, error) {
	plugin := cniconf.ParseInput(path.Base(file), stdin)
	t.running.Store(&plugin)
	return t.DefaultExec.ExecPlugin(ctx, file, stdin, environment)
}

// list is the config as Multus hands it to libcni.
func (t *trial) list(config cniconf.Config) (*libcni.NetworkConfigList, error) {
	var top map[string]json.RawMessage
	if err := json.Unmarshal([]byte(t.NAD.Spec.Config), &top); err != nil {
		return nil, err
	}
	if string(config.Main().Text) == t.NAD.Spec.Config {
		top = map[string]json.RawMessage{"cniVersion": encode(config.CNIVersion)}
	}
	var plugins []json.RawMessage
	for _, plugin := range config.Plugins {
		text := plugin.Text
		for key, value := range t.Request.CNIArgs {
			text = withKey(text, value, "args", "cni", key)
		}
		plugins = append(plugins, text)
	}
	top["name"], top["plugins"] = encode(config.Name), encode(plugins)
	return libcni.NetworkConfFromBytes(encode(top))
}

func withKey(object, value json.RawMessage, keys ...string) json.RawMessage {
	if len(keys) == 0 {
		return value
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(object, &fields) != nil || fields == nil {
		fields = map[string]json.RawMessage{}
	}
	fields[keys[0]] = withKey(fields[keys[0]], value, keys[1:]...)
	return encode(fields)
}

func encode[T string | []json.RawMessage | map[string]json.RawMessage](value T) json.RawMessage {
	text, _ := json.Marshal(value) // What was read as JSON can be written again.
	return text
}

// call passes the pod's request both ways, as Multus does: in CNI_ARGS, and to a plugin with the capability.
func (t *trial) call() *libcni.RuntimeConf {
	const pod = "netlayer-try"
	r := t.Request
	call := &libcni.RuntimeConf{
		ContainerID: pod, NetNS: fmt.Sprintf("/proc/1/fd/%d", t.pod.Fd()), IfName: r.Interface,
		CapabilityArgs: map[string]any{}, Args: [][2]string{
			{"IgnoreUnknown", "true"},
			{"K8S_POD_NAMESPACE", t.NAD.Metadata.Namespace},
			{"K8S_POD_NAME", pod},
			{"K8S_POD_INFRA_CONTAINER_ID", pod},
			{"K8S_POD_UID", pod},
		},
	}
	if r.MAC != "" {
		call.Args, call.CapabilityArgs["mac"] = append(call.Args, [2]string{"MAC", r.MAC}), r.MAC
	}
	if len(r.IPs) > 0 {
		call.Args, call.CapabilityArgs["ips"] = append(call.Args, [2]string{"IP", strings.Join(r.IPs, ",")}), r.IPs
	}
	for name, value := range map[string]json.RawMessage{"portMappings": r.PortMappings, "bandwidth": r.Bandwidth} {
		if value != nil {
			call.CapabilityArgs[name] = value
		}
	}
	return call
}
