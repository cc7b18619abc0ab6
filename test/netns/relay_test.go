//go:build linux

package netns

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

// testRelayed covers what Multus does with the API after the shim has read the pod for it.
func testRelayed(t *testing.T, n *node) {
	for _, part := range []string{"labels", "annotations"} {
		t.Run("a pod whose "+part+" change during ADD gets its status", func(t *testing.T) {
			p := n.newPod(t, "red")
			testenv.Must(t, p.addDuringOutage(t, func() {
				testenv.Must(t, n.cluster.Admin.Patch(t.Context(), kube.PodPath(p.namespace, p.name),
					json.RawMessage(`{"metadata":{"`+part+`":{"changed":"yes"}}}`), nil))
			}))
			p.wantStatus(t, "default/red")
		})
	}
	t.Run("Multus's events arrive", func(t *testing.T) {
		p := n.newPod(t, "red").start(t, "net1")
		testenv.Wait(t, func() error {
			var events json.RawMessage
			err := n.cluster.Admin.Get(t.Context(), "/api/v1/events?fieldSelector=involvedObject.name="+p.name, &events)
			if !strings.Contains(string(events), "Add eth0") {
				return fmt.Errorf("the events are %s: %w", events, err)
			}
			return nil
		})
	})
	t.Run("a later pod of the same name does not get the status", func(t *testing.T) {
		p := n.newPod(t, "red")
		wantCode(t, p.addDuringOutage(t, func() {
			n.cluster.DeletePod(t, p.namespace, p.name)
			n.cluster.CreatePod(t, p.namespace, p.name, nil)
		}), types.ErrTryAgainLater, "another pod has taken its name")
		p.wantLinks(t)
		if status := p.networkStatus(t); status != "" {
			t.Errorf("it has %s", status)
		}
	})
}
