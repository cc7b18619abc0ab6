package nadsync_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

const timeout = 3 * time.Minute

// testCluster is shared by the tests, which run one at a time.
type testCluster struct{ *cluster.Cluster }

// configs are NADs by namespace/name.
type configs map[string]string

func (s testCluster) server(t *testing.T) *devicedir.Machine {
	return devicedir.New(t, platform.Kubeadm, s.NodeKubeconfig, s.AdminKubeconfig)
}

// join adds a node for the length of a test, and returns its kubeconfig.
func (s testCluster) join(t *testing.T, name string) string {
	t.Cleanup(func() { testenv.Must(t, s.Admin.Delete(context.Background(), kube.Nodes+"/"+name, "")) })
	return s.AddNode(t, name)
}

func boot(t *testing.T, m *devicedir.Machine, version string, nads configs) *host.Layer {
	var objects []device.Object
	for id, config := range nads {
		objects = append(objects, devicedir.NAD(id, config))
	}
	return m.Boot(t, device.Description{Name: "plant", Version: version}, objects...)
}

// sync runs to the end, and returns the log.
func sync(t *testing.T, layer *host.Layer) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	var log strings.Builder
	testenv.Must(t, nadsync.Run(ctx, layer, 0, &log))
	if !layer.Has(device.SyncedPath) || layer.Has(device.SyncWaitingPath) {
		t.Fatalf("sync ended without saying so:\n%s", &log)
	}
	return log.String()
}

// start runs sync in the background. The function that it returns waits for its success.
func start(t *testing.T, layer *host.Layer, grace time.Duration) func() {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = nadsync.Run(ctx, layer, grace, io.Discard)
	}()
	t.Cleanup(func() { cancel(); <-done })
	return func() {
		t.Helper()
		<-done
		testenv.Must(t, err)
	}
}

// awaitReason waits until sync gives a reason for waiting, and checks whether pods wait too.
func awaitReason(t *testing.T, layer *host.Layer, reason string, synced bool) {
	t.Helper()
	testenv.Must(t, testenv.Poll(timeout, 10*time.Millisecond, func() error {
		if text, _ := os.ReadFile(layer.Path(device.SyncWaitingPath)); !strings.Contains(string(text), reason) {
			return fmt.Errorf("sync waits for %q, not for %q", text, reason)
		}
		return nil
	}))
	if got := layer.Has(device.SyncedPath); got != synced {
		t.Fatalf("while waiting for %q: synced = %v", reason, got)
	}
}

func (s testCluster) wantNADs(t *testing.T, namespace string, want configs) {
	t.Helper()
	nads, err := kube.List[kube.NAD](t.Context(), s.Admin, kube.NADs, nil)
	testenv.Must(t, err)
	got := configs{}
	for _, nad := range nads {
		if nad.Metadata.Namespace == namespace {
			got[nad.Metadata.ID()] = nad.Spec.Config
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the cluster's NADs (-want +got):\n%s", diff)
	}
}

func (s testCluster) nad(t *testing.T, namespace, name string) kube.NAD {
	t.Helper()
	var nad kube.NAD
	testenv.Must(t, s.Admin.Get(t.Context(), kube.NADPath(namespace, name), &nad))
	return nad
}

func (s testCluster) createByHand(t *testing.T, nad device.Object) {
	t.Helper()
	s.CreateNamespace(t, nad.Metadata.Namespace)
	collection := strings.TrimSuffix(kube.NADPath(nad.Metadata.Namespace, ""), "/")
	testenv.Must(t, s.Admin.Create(t.Context(), collection+"?fieldManager=by-hand", nad, nil))
}

func (s testCluster) createDaemonSet(t *testing.T, namespace, name, image string) {
	t.Helper()
	s.CreateNamespace(t, namespace)
	testenv.Must(t, s.Admin.Create(t.Context(), "/apis/apps/v1/namespaces/"+namespace+"/daemonsets",
		json.RawMessage(fmt.Sprintf(
			`{"metadata":{"name":%q},"spec":{"selector":{"matchLabels":{"a":"b"}},
		"template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"c","image":%q}]}}}}`,
			name, image)), nil))
}
