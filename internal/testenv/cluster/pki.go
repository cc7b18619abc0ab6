package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
)

// identity is a certificate with its key.
type identity struct {
	certificate     *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM string
}

// issue makes a certificate that ca signs, or with no ca one that signs itself.
func issue(tb testing.TB, template *x509.Certificate, ca *identity) *identity {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.Must(tb, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if ca == nil {
		template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
		ca = &identity{certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.certificate, key.Public(), ca.key)
	testenv.Must(tb, err)
	certificate, err := x509.ParseCertificate(der)
	testenv.Must(tb, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	testenv.Must(tb, err)
	return &identity{
		certificate: certificate, key: key,
		certPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		keyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})),
	}
}

func (c *Cluster) issueClient(tb testing.TB, user string, groups ...string) *identity {
	tb.Helper()
	return issue(tb, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, c.ca)
}

// Kubeconfig writes a kubeconfig with an embedded certificate for any user, and returns its path.
func (c *Cluster) Kubeconfig(tb testing.TB, user string, groups ...string) string {
	tb.Helper()
	client := c.issueClient(tb, user, groups...)
	return c.writeKubeconfig(tb,
		fmt.Sprintf("client-certificate-data: %s, client-key-data: %s", encode(client.certPEM), encode(client.keyPEM)))
}

// TokenKubeconfig writes a kubeconfig that holds a bearer token, and returns its path.
func (c *Cluster) TokenKubeconfig(tb testing.TB, token string) string {
	tb.Helper()
	return c.writeKubeconfig(tb, fmt.Sprintf("token: %q", token))
}

// RotateCertificate gives a node a new certificate as the kubelet does: its
// kubeconfig stays, and the one file that it names is replaced.
func (c *Cluster) RotateCertificate(tb testing.TB, node string) {
	tb.Helper()
	client := c.issueClient(tb, "system:node:"+node, "system:nodes")
	path := c.certificatePath(node)
	testenv.WriteFile(tb, path+".new", client.certPEM+client.keyPEM)
	testenv.Must(tb, os.Rename(path+".new", path))
}

// Join gives the node whose disk is at root the credentials that kubeadm leaves a kubelet with.
func (c *Cluster) Join(tb testing.TB, node, root string) {
	tb.Helper()
	const certificate = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	c.RotateCertificate(tb, node)
	testenv.WriteFile(tb, root+certificate, testenv.ReadFile(tb, c.certificatePath(node)))
	kubeconfig := c.writeKubeconfig(tb, fmt.Sprintf("client-certificate: %[1]q, client-key: %[1]q", certificate))
	testenv.WriteFile(tb, root+platform.Kubeadm.NodeKubeconfig, testenv.ReadFile(tb, kubeconfig))
}

func (c *Cluster) certificatePath(node string) string { return filepath.Join(c.dir, node+".pem") }

func (c *Cluster) writeKubeconfig(tb testing.TB, user string) string {
	tb.Helper()
	dir, err := os.MkdirTemp(c.dir, "user")
	testenv.Must(tb, err)
	path := filepath.Join(dir, "kubeconfig")
	testenv.WriteFile(tb, path, fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts:
- {name: test, context: {cluster: test, user: test}}
clusters:
- {name: test, cluster: {server: "https://%s", certificate-authority-data: %s}}
users:
- {name: test, user: {%s}}
`, c.address, encode(c.ca.certPEM), user))
	return path
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
