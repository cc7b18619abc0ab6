//go:build linux

package vm

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

const (
	nodeName   = "edge"
	adminGroup = "kubeadm:cluster-admins"
	apiAddress = "127.0.0.1:6443"
)

// controlPlane is kubeadm's. It runs in the site, at native speed.
// Pods name their node, so it needs no scheduler.
type controlPlane struct {
	dir   string
	site  *site
	proxy apiProxy
	api   *suite.Cluster
}

func newControlPlane(t *testing.T, s *site) *controlPlane {
	t.Helper()
	testenv.Tools(t, "etcd", "kubeadm", "kubectl", "kube-apiserver", "kube-controller-manager")
	c := &controlPlane{dir: t.TempDir(), site: s, proxy: apiProxy{site: s}}
	c.makeCredentials(t)
	c.api = suite.NewCluster(t, c.kubectlLine(), timeout)

	s.start(t, "etcd", "--data-dir="+c.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379")
	server := s.start(t, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
		"--bind-address=127.0.0.1", "--advertise-address="+siteAddress, "--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		"--client-ca-file="+c.path("clients.crt"),
		"--tls-cert-file="+c.path("pki/apiserver.crt"), "--tls-private-key-file="+c.path("pki/apiserver.key"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+c.path("pki/sa.pub"), "--service-account-signing-key-file="+c.path("pki/sa.key"))
	c.proxy.start(t)
	t.Cleanup(c.proxy.stop)
	waitFor(t, "the API server is ready", func() error {
		server.WantRunning(t)
		_, _, err := c.api.Try(http.MethodGet, "/readyz", "")
		return err
	})

	c.grantAdmin(t)
	s.start(t, "kube-controller-manager", "--kubeconfig="+c.path("super-admin.conf"), "--master=https://"+apiAddress,
		"--leader-elect=false", "--secure-port=0",
		"--controllers=serviceaccount-controller,certificatesigningrequest-signing-controller",
		"--cluster-signing-cert-file="+c.path("pki/ca.crt"), "--cluster-signing-key-file="+c.path("pki/ca.key"))
	waitFor(t, "the default service account exists", func() error {
		_, _, err := c.api.Try(http.MethodGet, "/api/v1/namespaces/default/serviceaccounts/default", "")
		return err
	})
	return c
}

func (c *controlPlane) path(name string) string { return filepath.Join(c.dir, name) }

func (c *controlPlane) kubectlLine(args ...string) []string {
	return append(c.site.commandLine("kubectl", "--kubeconfig="+c.path("super-admin.conf"),
		"--server=https://"+apiAddress, "--cache-dir="+c.path("kubectl")), args...)
}

func (c *controlPlane) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	line := c.kubectlLine(args...)
	return testenv.Run(t, line[0], line[1:]...)
}

// grantAdmin gives the node's admin.conf its rights, and revokeAdmin takes them away.
func (c *controlPlane) grantAdmin(t *testing.T) {
	t.Helper()
	c.kubectl(t, "create", "clusterrolebinding", adminGroup, "--clusterrole=cluster-admin", "--group="+adminGroup)
}

func (c *controlPlane) revokeAdmin(t *testing.T) {
	t.Helper()
	c.kubectl(t, "delete", "clusterrolebinding", adminGroup)
}

func (c *controlPlane) makeCredentials(t *testing.T) {
	t.Helper()
	testenv.WriteFile(t, c.path("kubeadm.yaml"), fmt.Sprintf(`apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %s}
nodeRegistration: {name: %s, criSocket: "unix:///nonexistent"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
certificatesDir: %s
encryptionAlgorithm: ECDSA-P256
apiServer: {certSANs: [127.0.0.1]}
`, siteAddress, nodeName, strings.TrimSpace(testenv.Run(t, "kubeadm", "version", "-o", "short")), c.path("pki")))
	phase := func(args ...string) {
		t.Helper()
		testenv.Output(t, c.site.command("kubeadm",
			append([]string{"init", "phase", "--config=" + c.path("kubeadm.yaml")}, args...)...))
	}
	phase("certs", "all")
	phase("kubeconfig", "admin", "--kubeconfig-dir="+c.dir)
	phase("kubeconfig", "super-admin", "--kubeconfig-dir="+c.dir)

	certificate, key := expiringKubeletCertificate(t)
	testenv.WriteFile(t, c.path("kubelet.pem"), certificate+key)
	testenv.WriteFile(t, c.path("clients.crt"), testenv.ReadFile(t, c.path("pki/ca.crt"))+certificate)
}

// expiringKubeletCertificate is so near its end that the kubelet asks for another
// at once. It signs itself, so the API server can stop trusting it alone.
func expiringKubeletCertificate(t *testing.T) (certificate, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.Must(t, err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "system:node:" + nodeName, Organization: []string{"system:nodes"}},
		NotBefore:   time.Now().AddDate(-1, 0, 0),
		NotAfter:    time.Now().AddDate(0, 0, 1),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	testenv.Must(t, err)
	keyDER, err := x509.MarshalECPrivateKey(private)
	testenv.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))
}

// distrustFirstKubelet does to the node's first certificate what its expiry would.
func (c *controlPlane) distrustFirstKubelet(t *testing.T) {
	t.Helper()
	testenv.WriteFile(t, c.path("clients.new"), testenv.ReadFile(t, c.path("pki/ca.crt")))
	testenv.Must(t, os.Rename(c.path("clients.new"), c.path("clients.crt")))
	pair, err := tls.LoadX509KeyPair(c.path("kubelet.pem"), c.path("kubelet.pem"))
	testenv.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(testenv.ReadFile(t, c.path("pki/ca.crt"))))
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{
		DialContext: c.site.dial,
		TLSClientConfig: &tls.Config{
			RootCAs: roots,
			// Offer the certificate even once the server has stopped asking for its signer.
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
		},
	}}
	waitFor(t, "the first certificate is refused", func() error {
		response, err := client.Get("https://" + apiAddress + "/api/v1/nodes/" + nodeName)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusUnauthorized {
			return fmt.Errorf("the status is %s", response.Status)
		}
		return nil
	})
}
