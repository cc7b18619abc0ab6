package status

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/cri"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

const (
	// No machine has this bridge, so its state is the same everywhere.
	lanConfig  = `{"type":"bridge","bridge":"br-status-test","ipam":{"type":"dhcp"}}`
	reviewPath = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	nodePath   = kube.Nodes + "/node-1"
)

var lanPath = kube.NADPath("default", "lan")

// fakeDevice is a device in a directory, with a mock API server. It starts healthy, with one pod on one network.
type fakeDevice struct {
	t     *testing.T
	dir   *devicedir.Machine
	layer *host.Layer

	// objects are the API server's answers by path, unless refusals has a status for that path.
	objects  map[string]string
	refusals map[string]int

	loadState, runtimeState string
	failedUnits             []string
	runtimePrepared         bool
	plugged, unplugged      []string
	freeBlocks              uint64
}

// newDevice returns a worker, unless the platform has only servers.
func newDevice(t *testing.T, on *platform.Platform) *fakeDevice {
	d := &fakeDevice{
		t: t, dir: devicedir.New(t, on, "", ""), refusals: map[string]int{},
		loadState: "loaded", runtimeState: "active", runtimePrepared: true, plugged: []string{"eth0"}, freeBlocks: 500,
	}
	d.layer = d.dir.Boot(t, device.Description{
		Name: "plant", Version: "1.2", Runtime: on.Runtimes[0],
		Components: []device.Component{{Name: "plugins", Version: "v1", Binaries: []string{"bridge", "dhcp"}}},
		Networks: []device.Network{
			{Namespace: "default", Name: "lan", Plugins: []string{"bridge", "dhcp"}, Modules: []string{"veth"}},
		},
	}, devicedir.NAD("default/lan", lanConfig))
	for _, name := range []string{device.ShimName, "multus", "bridge", "dhcp"} {
		d.writePlugin(name, `echo '{"supportedVersions":["1.0.0"]}'`)
	}
	d.write(path.Join(device.ConfDir, device.ConfName), `{"name":"netlayer","plugins":[{"type":"netlayer"}]}`)
	d.write(on.Primary.ConfDir+"/10-primary.conf", `{"name":"primary","type":"primary"}`)
	for _, file := range []string{
		on.Primary.PluginDirs[0] + "/primary", "/sys/module/veth/refcnt", dhcp.SocketPath, device.SyncedPath,
	} {
		d.write(file, "")
	}
	d.attach(func(*host.Attachment) {})

	d.objects = map[string]string{
		reviewPath: `{"status":{"userInfo":{"username":"system:node:node-1"}}}`,
		lanPath:    fmt.Sprintf(`{"spec":{"config":%q}}`, lanConfig),
		kube.Pods: `{"items":[{"metadata":{"namespace":"shop","name":"web"},
			"status":{"containerStatuses":[{"state":{"running":{"startedAt":"2999-01-01T00:00:00Z"}}}]}}]}`,
	}
	d.setNodeReady("True", "")
	d.write(on.NodeKubeconfig, "")
	return d
}

func (d *fakeDevice) write(path, content string) { d.dir.Write(d.t, path, content) }

func (d *fakeDevice) remove(path string) { d.dir.Remove(d.t, path) }

func (d *fakeDevice) writePlugin(name, script string) {
	d.write(path.Join(device.BinDir, name), "#!/bin/sh\n"+script+"\n")
	testenv.Must(d.t, os.Chmod(d.layer.Path(device.BinDir, name), 0o755))
}

// attach writes the record of the pod.
func (d *fakeDevice) attach(change func(*host.Attachment)) {
	record := host.Attachment{
		ContainerID: "c", Pod: host.Pod{Namespace: "shop", Name: "web"},
		Complete: true, Networks: []string{"default/lan"},
	}
	change(&record)
	testenv.Must(d.t, host.Attachments(d.layer.Path(host.AttachmentDir)).Put(record))
}

func (d *fakeDevice) setNodeReady(status, message string) {
	const format = `{"status":{"nodeInfo":{"bootID":%q},"conditions":[{"type":"Ready","status":%q,"message":%q}]}}`
	d.objects[nodePath] = fmt.Sprintf(format, testenv.Value(d.layer.BootID()), status, message)
}

func (d *fakeDevice) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The review is a question, though it is posted.
	if r.Method != http.MethodGet && r.URL.Path != reviewPath {
		d.t.Errorf("status must change nothing, and sent %s %s", r.Method, r.URL)
	}
	if code := d.refusals[r.URL.Path]; code != 0 {
		http.Error(w, `{"message":"refused"}`, code)
	} else if object, ok := d.objects[r.URL.Path]; ok {
		fmt.Fprint(w, object)
	} else {
		http.NotFound(w, r)
	}
}

func (d *fakeDevice) systemctl(_ context.Context, args ...string) []string {
	switch {
	case slices.Contains(args, "--property=LoadState"):
		return []string{"LoadState=" + d.loadState}
	case slices.Contains(args, "--property=ActiveState"):
		return []string{d.runtimeState}
	case slices.Contains(args, "--state=failed"):
		return d.failedUnits
	}
	d.t.Errorf("unexpected systemctl %q", args)
	return nil
}

// status runs the command. Its error is the exit status 1.
func (d *fakeDevice) status(args ...string) (string, error) {
	server := httptest.NewServer(d)
	defer server.Close()
	if kubeconfig := d.layer.Platform.NodeKubeconfig; d.layer.Has(kubeconfig) {
		d.write(kubeconfig, `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
			clusters: [{name: c, cluster: {server: "`+server.URL+`"}}], users: [{name: u, user: {token: t}}]}`)
	}
	var out strings.Builder
	err := system{
		loadLayer:       func() (*host.Layer, error) { return d.layer, nil },
		systemctl:       d.systemctl,
		runtimePrepared: func(*device.Description) bool { return d.runtimePrepared },
		askContainerd:   func(context.Context, string) (*cri.Loaded, error) { return nil, os.ErrNotExist },
		ports:           func() (plugged, unplugged []string) { return d.plugged, d.unplugged },
		statfs: func(_ string, result *unix.Statfs_t) error {
			*result = unix.Statfs_t{Blocks: 1000, Bavail: d.freeBlocks}
			return nil
		},
	}.run(d.t.Context(), args, &out)
	return out.String(), err
}

// faults gives each fault in the JSON as "SEVERITY KIND [NETWORK] [fails]", and checks the exit status against them.
func (d *fakeDevice) faults() string {
	out, err := d.status("--format", "json")
	var report struct {
		Faults []struct {
			Kind, Severity, Network, Message, Cure string
			FailsHealth                            bool
		}
	}
	testenv.Must(d.t, json.Unmarshal([]byte(out), &report))
	var all []string
	hasError := false
	for _, f := range report.Faults {
		if f.Message == "" || f.Cure == "" {
			d.t.Errorf("%+v lacks its message or its cure", f)
		}
		text := strings.TrimSpace(f.Severity + " " + f.Kind + " " + f.Network)
		if f.FailsHealth {
			text += " fails"
		}
		all, hasError = append(all, text), hasError || f.Severity == "error"
	}
	if hasError != (err != nil) {
		d.t.Errorf("with the faults %q, status returns %v", all, err)
	}
	return strings.Join(all, ", ")
}
