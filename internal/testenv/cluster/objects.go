package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

// AddNode registers a node with its own credentials, and returns its kubeconfig.
func (c *Cluster) AddNode(tb testing.TB, name string) string {
	tb.Helper()
	c.RotateCertificate(tb, name)
	kubeconfig := c.writeKubeconfig(tb,
		fmt.Sprintf("client-certificate: %[1]q, client-key: %[1]q", c.certificatePath(name)))
	node := json.RawMessage(fmt.Sprintf(`{"metadata":{"name":%q}}`, name))
	testenv.Must(tb, c.Client(tb, kubeconfig).Create(context.Background(), kube.Nodes, node, nil))
	return kubeconfig
}

// CreateNamespace makes a namespace, unless it exists.
func (c *Cluster) CreateNamespace(tb testing.TB, name string) {
	tb.Helper()
	namespace := json.RawMessage(fmt.Sprintf(`{"metadata":{"name":%q}}`, name))
	if err := c.Admin.Create(context.Background(), kube.Namespaces, namespace,
		nil); kube.Code(err) != http.StatusConflict {
		testenv.Must(tb, err)
	}
}

// CreatePod makes a pod on NodeName, and its namespace. It returns once the node may read the pod.
func (c *Cluster) CreatePod(tb testing.TB, namespace, name string, annotations map[string]string) kube.Pod {
	tb.Helper()
	c.CreateNamespace(tb, namespace)
	metadata, err := json.Marshal(device.Metadata{Name: name, Annotations: annotations})
	testenv.Must(tb, err)
	object := json.RawMessage(fmt.Sprintf(
		`{"metadata":%s,"spec":{"nodeName":%q,"containers":[{"name":"app","image":"registry.example.com/app"}]}}`,
		metadata, NodeName))
	testenv.Must(tb, c.Admin.Create(context.Background(), kube.Namespaces+"/"+namespace+"/pods", object, nil))

	// The Node authorizer learns of a pod a moment after it is made.
	var pod kube.Pod
	node := c.Client(tb, c.NodeKubeconfig)
	c.wait(tb, func(ctx context.Context) error { return node.Get(ctx, kube.PodPath(namespace, name), &pod) })
	return pod
}

// Pod reads a pod that must exist.
func (c *Cluster) Pod(tb testing.TB, namespace, name string) kube.Pod {
	tb.Helper()
	var pod kube.Pod
	testenv.Must(tb, c.Admin.Get(context.Background(), kube.PodPath(namespace, name), &pod))
	return pod
}

// DeletePod removes a pod at once, as there is no kubelet to confirm its end.
func (c *Cluster) DeletePod(tb testing.TB, namespace, name string) {
	tb.Helper()
	// The API server does not wait for a pod that has finished.
	c.ReportStatus(tb, kube.PodPath(namespace, name), `{"phase":"Succeeded"}`)
	testenv.Must(tb, c.Admin.Delete(context.Background(), kube.PodPath(namespace, name), ""))
}

// Kubectl runs the real kubectl as the admin, and returns what it prints.
func (c *Cluster) Kubectl(tb testing.TB, stdin string, args ...string) string {
	tb.Helper()
	testenv.Tools(tb, "kubectl")
	cmd := exec.Command("kubectl",
		append([]string{"--kubeconfig", c.AdminKubeconfig, "--cache-dir", filepath.Join(c.dir, "kubectl")}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return testenv.Output(tb, cmd)
}

// ReportStatus merges JSON into the status of the object at path, as a kubelet would.
func (c *Cluster) ReportStatus(tb testing.TB, path, status string) {
	tb.Helper()
	testenv.Must(tb, c.Admin.Patch(context.Background(), path+"/status", json.RawMessage(`{"status":`+status+`}`), nil))
}
