// Package cluster runs a real etcd and kube-apiserver for a test, with the Node
// and RBAC authorizers and NodeRestriction. There is no kubelet and no controller.
package cluster

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

// NodeName is the node that every cluster starts with.
const NodeName = "node-1"

// etcdURL is a socket file of that name in the cluster's folder. Older etcds take no other form.
const etcdURL = "unix://localhost:2379"

// Options says where a cluster runs.
type Options struct {
	// NetNS is the path of a network namespace whose lo is up. Empty means the test's own.
	NetNS string
}

// Cluster is a running control plane. It takes seconds to start, so share one between subtests.
type Cluster struct {
	// AdminKubeconfig embeds its certificate. NodeKubeconfig, which is NodeName's,
	// names a file by its absolute path. Either may be copied elsewhere.
	AdminKubeconfig, NodeKubeconfig string
	// Admin works from the test's own network namespace, wherever the cluster runs.
	Admin *kube.Client

	dir, netNS      string
	address         netip.AddrPort
	ca              *identity
	etcd, apiServer *process
}

// Start returns a ready cluster, which ends with the test.
func Start(tb testing.TB, options Options) *Cluster {
	tb.Helper()
	testenv.Tools(tb, "etcd", "kube-apiserver")
	dir := tb.TempDir()
	c := &Cluster{dir: dir, netNS: options.NetNS, address: freeAddress(tb)}
	tb.Cleanup(func() {
		c.apiServer.kill()
		c.etcd.kill()
	})

	c.ca = issue(tb, &x509.Certificate{Subject: pkix.Name{CommonName: "test-ca"}}, nil)
	server := issue(tb, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		IPAddresses: []net.IP{c.address.Addr().AsSlice()},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, c.ca)
	for name, content := range map[string]string{"ca.crt": c.ca.certPEM, "server.crt": server.certPEM, "server.key": server.keyPEM} {
		testenv.WriteFile(tb, filepath.Join(dir, name), content)
	}
	c.AdminKubeconfig = c.Kubeconfig(tb, "admin", "system:masters")
	c.Admin = c.Client(tb, c.AdminKubeconfig)

	c.etcd = c.spawn(tb, "etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--enable-grpc-gateway=false",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls=unix://localhost:2380")
	c.Restart(tb)
	c.NodeKubeconfig = c.AddNode(tb, NodeName)
	return c
}

// freeAddress picks a loopback address of the cluster's own, so that no other
// test is handed its port while the API server is stopped.
func freeAddress(tb testing.TB) netip.AddrPort {
	tb.Helper()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(250), rand.N(250), 1+rand.N(250)))
	check(tb, err)
	defer listener.Close()
	return netip.MustParseAddrPort(listener.Addr().String())
}

// Client returns a client for any kubeconfig that reaches into the cluster's network namespace.
func (c *Cluster) Client(tb testing.TB, kubeconfig string) *kube.Client {
	client := &kube.Client{Kubeconfig: kubeconfig, Dial: c.Dial}
	tb.Cleanup(client.Close)
	return client
}

// Stop kills the API server, so that connections are refused. Its objects are kept.
func (c *Cluster) Stop() { c.apiServer.kill() }

// Restart stops the API server if it runs, starts it on the same address, and waits until it is ready.
func (c *Cluster) Restart(tb testing.TB) {
	tb.Helper()
	c.Stop()
	host := c.address.Addr().String()
	c.apiServer = c.spawn(tb, "kube-apiserver", "--etcd-servers="+etcdURL,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+strconv.Itoa(int(c.address.Port())),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.43.0.0/24",
		"--client-ca-file=ca.crt", "--tls-cert-file=server.crt", "--tls-private-key-file=server.key",
		"--service-account-issuer=https://"+host, "--service-account-key-file=server.key", "--service-account-signing-key-file=server.key",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		// No controller makes the default service account.
		"--disable-admission-plugins=ServiceAccount",
		"--allow-privileged", "--enable-priority-and-fairness=false", "--profiling=false")
	c.await(tb, func(ctx context.Context) error {
		if err := c.Admin.Ready(ctx); err != nil {
			return err
		}
		return c.Admin.Get(ctx, kube.Namespaces+"/default", nil)
	})
}

// Freeze suspends the API server, so that connections are accepted and never answered.
func (c *Cluster) Freeze(tb testing.TB) {
	tb.Helper()
	check(tb, c.apiServer.cmd.Process.Signal(syscall.SIGSTOP))
	// On a loaded machine, its threads could serve one more request before they stop.
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, c.apiServer.cmd.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	check(tb, err)
}

// Thaw undoes Freeze, and waits until the API server is ready.
func (c *Cluster) Thaw(tb testing.TB) {
	tb.Helper()
	check(tb, c.apiServer.cmd.Process.Signal(syscall.SIGCONT))
	c.await(tb, c.Admin.Ready)
}

// await repeats try until it succeeds, and shows a server's log if it never does.
func (c *Cluster) await(tb testing.TB, try func(context.Context) error) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	for err := try(ctx); err != nil; err = try(ctx) {
		culprit := c.apiServer
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-c.etcd.exited:
			culprit = c.etcd
		case <-c.apiServer.exited:
		case <-ctx.Done():
		}
		log := testenv.ReadFile(tb, culprit.log)
		tb.Fatalf("%v\n%s ends with:\n%s", err, filepath.Base(culprit.log), log[max(0, len(log)-4000):])
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
