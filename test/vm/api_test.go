//go:build linux

package vm

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	podsPath = "/api/v1/namespaces/default/pods"
	nadsPath = "/apis/k8s.cni.cncf.io/v1/namespaces/default/network-attachment-definitions"
)

// object holds the fields that the scenarios read, of whatever kind.
type object struct {
	Metadata struct {
		Name, UID, ResourceVersion string
		Annotations                map[string]string
	}
	Spec   struct{ Config string }
	Status struct {
		ContainerStatuses []struct {
			State struct {
				Running struct{ StartedAt time.Time }
			}
		}
	}
	Message       string
	LastTimestamp time.Time
}

func (c *cluster) client(t *testing.T, pemFile string) *http.Client {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(c.path(pemFile), c.path(pemFile))
	testenv.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(testenv.ReadFile(t, c.path("pki/ca.crt"))))
	return &http.Client{Timeout: timeout, Transport: &http.Transport{
		DialContext: c.site.dial,
		TLSClientConfig: &tls.Config{
			RootCAs: roots,
			// Offer the certificate even once the server has stopped asking for its signer.
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
		},
	}}
}

// call makes one request, and takes a status other than success for an error.
// The scenarios poll too often to start kubectl each time.
func call(client *http.Client, method, path, yaml string) (status int, body []byte, err error) {
	request, err := http.NewRequest(method, "https://"+apiAddress+path, strings.NewReader(yaml))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/yaml")
	response, err := client.Do(request)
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

func (c *cluster) do(t *testing.T, method, path, yaml string) []byte {
	t.Helper()
	_, body, err := call(c.admin, method, path, yaml)
	testenv.Must(t, err)
	return body
}

// list returns a collection by name. One whose CRD is absent is empty.
func (c *cluster) list(t *testing.T, path string) map[string]object {
	t.Helper()
	objects := map[string]object{}
	status, body, err := call(c.admin, http.MethodGet, path, "")
	if status == http.StatusNotFound {
		return objects
	}
	testenv.Must(t, err)
	var list struct{ Items []object }
	testenv.Must(t, json.Unmarshal(body, &list))
	for _, item := range list.Items {
		objects[item.Metadata.Name] = item
	}
	return objects
}
