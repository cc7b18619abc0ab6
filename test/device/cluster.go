package device

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

// The collections that the scenarios use.
const (
	// Namespace holds all that the suite creates. It lacks the word netlayer, which a removal must leave nowhere.
	Namespace     = "acceptance-test"
	namespacePath = "/api/v1/namespaces/" + Namespace
	PodsPath      = namespacePath + "/pods"
	NADsPath      = "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions"
	ownNADsPath   = "/apis/k8s.cni.cncf.io/v1/namespaces/" + Namespace + "/network-attachment-definitions"
	nodesPath     = "/api/v1/nodes"
)

// Object holds the fields that the scenarios read, of whatever kind.
type Object struct {
	Metadata struct {
		Namespace, Name, UID, ResourceVersion string
		Labels, Annotations                   map[string]string
	}
	Spec   struct{ Config string }
	Status struct {
		Phase             string
		NodeInfo          struct{ BootID string }
		ContainerStatuses []struct {
			ContainerID string
			State       struct{ Running *struct{} }
		}
	}
	Message       string
	LastTimestamp time.Time
}

func (o Object) hasEnded() bool { return o.Status.Phase == "Failed" || o.Status.Phase == "Succeeded" }

// Cluster calls the API through kubectl proxy, which understands every kubeconfig and is started only once.
type Cluster struct {
	client  *http.Client
	timeout time.Duration
}

// NewCluster takes kubectl with its options. The timeout bounds the wait for an API server that is away.
func NewCluster(t *testing.T, kubectl []string, timeout time.Duration) *Cluster {
	t.Helper()
	socket := socketPath(t)
	proxy := testenv.StartSharedDaemon(t,
		exec.Command(kubectl[0], slices.Concat(kubectl[1:], []string{"proxy", "--unix-socket", socket})...),
		socket+".log")
	t.Cleanup(proxy.Stop)
	testenv.Wait(t, func() error {
		proxy.WantRunning(t)
		_, err := os.Stat(socket)
		return err
	})
	return &Cluster{timeout: timeout, client: &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}}
}

// Try makes one request, and takes a status other than success for an error.
func (c *Cluster) Try(method, path, yaml string) (status int, body []byte, err error) {
	request, err := http.NewRequest(method, "http://localhost"+path, strings.NewReader(yaml))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/yaml")
	response, err := c.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, body)
	}
	return response.StatusCode, body, err
}

// do repeats a request until it succeeds or gets the expected status. The API server may be on the device, and
// while it starts it gives any answer.
func (c *Cluster) do(t *testing.T, method, path, yaml string, expected int) (status int, body []byte) {
	t.Helper()
	testenv.Must(t, testenv.Poll(c.timeout, time.Second, func() (err error) {
		if status, body, err = c.Try(method, path, yaml); status == expected {
			return nil
		}
		return err
	}))
	return status, body
}

// create leaves an object of that name as it is.
func (c *Cluster) create(t *testing.T, path, yaml string) {
	t.Helper()
	c.do(t, http.MethodPost, path, yaml, http.StatusConflict)
}

// Delete asks for the deletion of an object or a collection, which need not exist.
func (c *Cluster) Delete(t *testing.T, path string) {
	t.Helper()
	c.do(t, http.MethodDelete, path, "", http.StatusNotFound)
}

// List returns a collection by namespace/name, or by name for a kind with no namespace. One whose CRD is absent
// is empty.
func (c *Cluster) List(t *testing.T, collection string) map[string]Object {
	t.Helper()
	objects := map[string]Object{}
	status, body := c.do(t, http.MethodGet, collection, "", http.StatusNotFound)
	if status == http.StatusNotFound {
		return objects
	}
	var list struct{ Items []Object }
	testenv.Must(t, json.Unmarshal(body, &list))
	for _, item := range list.Items {
		objects[path.Join(item.Metadata.Namespace, item.Metadata.Name)] = item
	}
	return objects
}

// Events are those of one of the suite's pods.
func (c *Cluster) Events(t *testing.T, pod string) map[string]Object {
	t.Helper()
	return c.List(t, namespacePath+"/events?fieldSelector=involvedObject.name="+pod)
}
