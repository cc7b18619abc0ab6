package shim

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/sriov"
	"github.com/netlayer/netlayer/internal/testenv"
)

// withVF gives the pod a VF as net1, and has the API answer a patch of its status with the handler.
func withVF(t *testing.T, onPatch http.HandlerFunc) *testNode {
	n := newNode(t, "red")
	n.write(sriov.VFDir+"/vf.json", `{"pciAddress":"0000:01:10.0","pf":"0000:01:00.0","containerID":"sandbox",`+
		`"ifName":"net1"}`)
	usual, path := *n.api.Load(), kube.PodPath("shop", "web")
	n.setAPI(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method + " " + r.URL.Path {
		case "PATCH " + path + "/status":
			onPatch(w, r)
		case "GET " + path:
			fmt.Fprintf(w, `{"metadata":{"uid":"one","annotations":{"k8s.v1.cni.cncf.io/networks":"red",%q:%q}}}`,
				device.NetworkStatusAnnotation, `[{"interface":"eth0"},{"interface":"net1","mtu":9000},{}]`)
		default:
			usual(w, r)
		}
	})
	return n
}

func TestAVFsAddressIsAddedToTheNetworkStatus(t *testing.T) {
	patches := make(chan []byte, 1)
	withVF(t, func(_ http.ResponseWriter, r *http.Request) {
		patches <- testenv.Value(io.ReadAll(r.Body))
	}).succeeds("ADD")
	if len(patches) == 0 {
		t.Fatal("the pod's status was not patched")
	}
	var patch kube.Object
	testenv.Must(t, json.Unmarshal(<-patches, &patch))
	const want = `[{"interface":"eth0"},{"device-info":{"type":"pci","version":"1.1.0","pci":` +
		`{"pci-address":"0000:01:10.0","pf-pci-address":"0000:01:00.0"}},"interface":"net1","mtu":9000},{}]`
	got := marshal(json.RawMessage(patch.Metadata.Annotations[device.NetworkStatusAnnotation]))
	if got != want || patch.Metadata.UID != "one" {
		t.Errorf("the pod %q gets\n%s, want\n%s", patch.Metadata.UID, got, want)
	}
}

func TestAPodGoesWithoutItsVFsAddressOnlyIfTheAPIIsIgnored(t *testing.T) {
	withVF(t, unavailable).fails("ADD", types.ErrTryAgainLater, "network-status", "etcd is down")

	n := withVF(t, unavailable)
	n.config.IgnoreK8sAPI = true
	n.succeeds("ADD")
	testenv.WantText(t, n.journal.String(), "lacks the VFs' PCI addresses")
}
