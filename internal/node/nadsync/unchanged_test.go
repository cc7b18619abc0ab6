package nadsync_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http/httptrace"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

// requests runs sync, and counts what it sends to the API server.
func requests(t *testing.T, layer *host.Layer) int32 {
	t.Helper()
	var count atomic.Int32
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { count.Add(1) }})
	testenv.Must(t, nadsync.Run(ctx, layer, 0, io.Discard))
	return count.Load()
}

func namespace(name string, labels map[string]string) device.Object {
	return device.Object{
		APIVersion: "v1", Kind: device.KindNamespace, Metadata: device.Metadata{Name: name, Labels: labels},
	}
}

func (s testCluster) unchanged(t *testing.T) {
	image := func(size int) (objects []device.Object) {
		for i := range size {
			name := fmt.Sprint("count-", i)
			objects = append(objects, namespace(name, map[string]string{"team": "video"}),
				devicedir.NAD(name+"/lan", "c"))
		}
		return objects
	}
	s.createByHand(t, devicedir.NAD("count-1/lan", "adopted"))
	servers := []*devicedir.Machine{s.server(t)}
	sync(t, boot(t, servers[0], "empty", nil))
	var counts []int32
	for _, step := range []struct{ nads, servers int }{{1, 1}, {12, 1}, {12, 2}} {
		if len(servers) < step.servers {
			servers = append(servers, devicedir.New(t, platform.Kubeadm, s.join(t, "node-3"), s.AdminKubeconfig))
		}
		for _, server := range servers {
			sync(t, server.Boot(t, device.Description{Name: "plant"}, image(step.nads)...))
		}
		counts = append(counts, requests(t, servers[0].Reboot(t)))
	}
	if counts[0] == 0 || counts[1] != counts[0] || counts[2] != counts[0] {
		t.Errorf("requests for 1 NAD, for 12, and for 12 with two servers: %v", counts)
	}
	t.Log(counts)
}

// earlierRelease holds the markers that are in users' clusters, and that a rollback must find there.
func (s testCluster) earlierRelease(t *testing.T) {
	m, nads := s.server(t), configs{"marks/lan": "c"}
	s.CreateNamespace(t, "marks")
	withMarkers := devicedir.NAD("marks/lan", "c")
	withMarkers.Metadata.Labels = map[string]string{"netlayer.github.io/origin": "adopted"}
	withMarkers.Metadata.Annotations = map[string]string{
		"netlayer.github.io/network":         "marks/lan",
		"netlayer.github.io/replaced-config": "theirs",
		"netlayer.github.io/applied-by":      "plant 0 on node-1, boot b",
	}
	testenv.Must(t, s.Admin.Apply(t.Context(), kube.NADPath("marks", "lan"), withMarkers, nil))
	before := s.nad(t, "marks", "lan")
	sync(t, boot(t, m, "1", nads))
	if diff := cmp.Diff(before, s.nad(t, "marks", "lan")); diff != "" {
		t.Errorf("the NAD was written:\n%s", diff)
	}
	sync(t, boot(t, m, "2", nil))
	s.wantNADs(t, "marks", configs{"marks/lan": "theirs"})
}

func (s testCluster) repair(t *testing.T) {
	m := s.server(t)
	image := func(labels map[string]string) *host.Layer {
		nad := devicedir.NAD("repair/lan", "c")
		nad.Metadata.Labels, nad.Metadata.Annotations = labels, labels
		return m.Boot(t, device.Description{Name: "plant"}, namespace("repair", labels), nad)
	}
	nadPath, namespacePath := kube.NADPath("repair", "lan"), kube.Namespaces+"/repair"
	state := func() map[string]string {
		var space kube.Object
		testenv.Must(t, s.Admin.Get(t.Context(), namespacePath, &space))
		nad := s.nad(t, "repair", "lan")
		maps.DeleteFunc(nad.Metadata.Annotations, func(key, _ string) bool {
			return key == "netlayer.github.io/applied-by"
		})
		return map[string]string{
			"namespace": fmt.Sprint(space.Metadata.Labels), "config": nad.Spec.Config,
			"labels": fmt.Sprint(nad.Metadata.Labels), "annotations": fmt.Sprint(nad.Metadata.Annotations),
		}
	}
	labels := map[string]string{"team": "video", "empty": ""}
	sync(t, image(labels))
	want := state()
	restores := func(what string) {
		t.Helper()
		sync(t, image(labels))
		if diff := cmp.Diff(want, state()); diff != "" {
			t.Fatalf("after %s (-want +got):\n%s", what, diff)
		}
	}
	for _, edit := range [][2]string{
		{nadPath, `{"spec":{"config":"edited"}}`},
		{nadPath, `{"metadata":{"labels":{"team":"other"}}}`},
		{nadPath, `{"metadata":{"labels":{"empty":null}}}`},
		{nadPath, `{"metadata":{"annotations":{"team":null}}}`},
		{nadPath, `{"metadata":{"annotations":{"` + device.ResourceNameAnnotation + `":"example.com/nic"}}}`},
		{nadPath, `{"metadata":{"annotations":{"` + device.DefaultRouteAnnotation + `":"never"}}}`},
		{namespacePath, `{"metadata":{"labels":{"team":"other"}}}`},
	} {
		testenv.Must(t, s.Admin.Patch(t.Context(), edit[0]+"?fieldManager=kubectl-edit", json.RawMessage(edit[1]), nil))
		restores(edit[1])
	}
	testenv.Must(t, s.Admin.Delete(t.Context(), nadPath, ""))
	restores("a deletion")
	sync(t, image(map[string]string{"team": "video", "empty": "", "later": "dropped"}))
	restores("an image with one more label")
}
