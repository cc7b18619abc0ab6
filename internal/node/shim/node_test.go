package shim

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

const podAddress = "192.0.2.7/24"

// testNode is a device in a temporary directory, with a fake API server.
//
// Its image has the NADs shop/red and shop/blue. The cluster has those, shop/site, and the pod shop/web.
type testNode struct {
	node
	t *testing.T
	// config and args are what the runtime sends.
	config config
	args   skel.CmdArgs
	api    atomic.Pointer[http.HandlerFunc]
	// output and journal are those of the last command.
	output, journal bytes.Buffer
}

func networkConfig(name, version string) string {
	return fmt.Sprintf(`{"cniVersion":%q,"name":%q,"plugins":[{"type":%q}]}`, version, name, fakeType)
}

func nad(name, version string) device.Object {
	return device.Object{
		Kind: device.KindNAD, Metadata: device.Metadata{Namespace: "shop", Name: name},
		Spec: device.NADSpec{Config: networkConfig(name, version)},
	}
}

func marshal(value any) string { return string(testenv.Value(json.Marshal(value))) }

var primaryPath = platform.MicroShift.Primary.ConfDir + "/10-primary.conflist"

// newNode returns a node that has synced, and whose pod requests the given networks.
func newNode(t *testing.T, networks string) *testNode {
	n := &testNode{t: t}
	root := t.TempDir()
	n.node = node{
		root: root, stdout: &n.output, stderr: &n.journal,
		// A busy machine must not look like an outage.
		shortTimeout:       time.Hour,
		releaseLeases:      func(context.Context, string) error { return recordCall(root, "release") },
		stopRenewingLeases: func(context.Context, string) error { return recordCall(root, "stop renewing") },
		isWaitingForLease:  func(string) bool { return false },
	}
	annotations := map[string]string{device.NetworksAnnotation: networks}
	n.config = config{
		CNIVersion: "1.0.0", Platform: platform.MicroShift.Name,
		RuntimeConfig: map[string]json.RawMessage{annotationsCapability: []byte(marshal(annotations))},
	}
	n.args = skel.CmdArgs{
		ContainerID: "sandbox", IfName: "eth0", Netns: root + "/netns", Args: "K8S_POD_NAMESPACE=shop;K8S_POD_NAME=web",
	}

	// blue is too old for CHECK.
	baked := []device.Object{nad("red", "1.0.0"), nad("blue", "0.3.1")}
	objects := map[string]device.Object{
		kube.PodPath("shop", "web"): {Metadata: device.Metadata{Annotations: annotations}},
	}
	for _, object := range append(baked, nad("site", "1.0.0")) {
		objects[kube.NADPath("shop", object.Metadata.Name)] = object
	}
	n.setAPI(func(w http.ResponseWriter, r *http.Request) {
		if object, ok := objects[r.URL.Path]; ok {
			fmt.Fprint(w, marshal(object))
			return
		}
		dir, name := filepath.Split(r.URL.Path)
		refuse(http.StatusNotFound, fmt.Sprintf("%s %q not found", filepath.Base(dir), name))(w, r)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*n.api.Load())(w, r)
	}))
	t.Cleanup(server.Close)

	n.write(platform.MicroShift.NodeKubeconfig, fmt.Sprintf(`current-context: c
contexts: [{name: c, context: {cluster: k, user: u}}]
clusters: [{name: k, cluster: {server: %q}}]
users: [{name: u, user: {token: test}}]`, server.URL))
	n.write(device.ObjectsPath, marshal(device.ObjectList{Items: baked}))
	n.write(device.SyncedPath, "")
	n.write(primaryPath, networkConfig("primary", "1.1.0"))
	testenv.Must(t, os.MkdirAll(n.path(device.BinDir), 0o755))
	for _, path := range []string{multusBinary, device.BinDir + "/" + fakeType} {
		testenv.Must(t, os.Symlink(testenv.Value(os.Executable()), n.path(path)))
	}
	return n
}

func (n *testNode) setAPI(handler http.HandlerFunc) { n.api.Store(&handler) }

func refuse(code int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		fmt.Fprint(w, marshal(kube.StatusError{Code: code, Message: message}))
	}
}

var unavailable = refuse(http.StatusServiceUnavailable, "etcd is down")

func (n *testNode) write(path, content string) { testenv.WriteFile(n.t, n.path(path), content) }

func (n *testNode) remove(path string) { testenv.Must(n.t, os.RemoveAll(n.path(path))) }

// fail makes a call of a delegate, such as "ADD red net1", fail from now on.
func (n *testNode) fail(call string, code uint, message string) {
	n.write(failDir+call, marshal(types.NewError(code, message, "")))
}

// run runs one command of the shim.
func (n *testNode) run(command string) error {
	n.output.Reset()
	n.journal.Reset()
	n.write(callsPath, "")
	// The type's own encoding would send a missing list as null.
	keys := map[string]json.RawMessage{}
	testenv.Must(n.t, json.Unmarshal([]byte(marshal(n.config)), &keys))
	maps.DeleteFunc(keys, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	args := n.args
	args.StdinData = []byte(marshal(keys))
	funcs := n.commands(n.t.Context())
	return map[string]func(*skel.CmdArgs) error{
		"ADD": funcs.Add, "DEL": funcs.Del, "CHECK": funcs.Check, "GC": funcs.GC, "STATUS": funcs.Status,
	}[command](&args)
}

func (n *testNode) succeeds(command string) {
	n.t.Helper()
	if err := n.run(command); err != nil {
		n.t.Fatalf("%s: %v", command, err)
	}
}

func (n *testNode) fails(command string, code uint, parts ...string) {
	n.t.Helper()
	err := n.run(command)
	testenv.WantError(n.t, err, parts...)
	if got := codeOf(err); got != code || n.output.Len() > 0 {
		n.t.Errorf("%s has the code %d and the output %q; want %d and none", command, got, &n.output, code)
	}
}

// wantCalls compares what the last command asked of the delegates and the DHCP daemon.
func (n *testNode) wantCalls(want ...string) {
	n.t.Helper()
	got := strings.FieldsFunc(testenv.ReadFile(n.t, n.path(callsPath)), func(r rune) bool { return r == '\n' })
	if !slices.Equal(got, want) {
		n.t.Errorf("the calls are\n%q, want\n%q", got, want)
	}
}

func (n *testNode) wantJournal(parts ...string) {
	n.t.Helper()
	testenv.WantText(n.t, n.journal.String(), parts...)
}

func (n *testNode) records() []host.Attachment {
	return testenv.Value(host.Attachments(n.path(host.AttachmentDir)).List())
}

// wantAttached returns the pod's record.
func (n *testNode) wantAttached(networks ...string) host.Attachment {
	n.t.Helper()
	records := n.records()
	if len(records) != 1 || !records[0].Complete || !slices.Equal(records[0].Networks, networks) {
		n.t.Fatalf("the records are %s; want a complete one with %q", marshal(records), networks)
	}
	return records[0]
}

func (n *testNode) wantNothingLeft() {
	n.t.Helper()
	for _, pattern := range []string{host.AttachmentDir + "/*", multusDir + "/" + n.args.ContainerID, relayDir + "/*"} {
		if left := testenv.Value(filepath.Glob(n.path(pattern))); left != nil {
			n.t.Errorf("%q is left", left)
		}
	}
}
