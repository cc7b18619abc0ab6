// Package cluster runs a real etcd and kube-apiserver for a test, with the Node
// and RBAC authorizers and NodeRestriction. There is no kubelet, and no controller unless asked for.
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
	"os"
	"os/exec"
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

// etcdURL is a socket file of that name in the cluster's directory. Older etcds take no other form.
const etcdURL = "unix://localhost:2379"

// Cluster is a running control plane. It takes seconds to start, so share one between subtests.
type Cluster struct {
	// AdminKubeconfig embeds its certificate. NodeKubeconfig, which is NodeName's,
	// names a file by its absolute path. Either may be copied elsewhere.
	AdminKubeconfig, NodeKubeconfig string
	// Admin is a client with AdminKubeconfig.
	Admin *kube.Client

	dir             string
	address         netip.AddrPort
	ca              *identity
	etcd, apiServer *testenv.Daemon
}

// Start returns a ready cluster, which ends with the test.
func Start(tb testing.TB) *Cluster {
	tb.Helper()
	c := StartAt(tb, freeAddress(tb))
	c.NodeKubeconfig = c.AddNode(tb, NodeName)
	return c
}

// StartAt returns a cluster with no node, for kubelets to join. The address must be in the test's own namespace.
func StartAt(tb testing.TB, address netip.AddrPort) *Cluster {
	tb.Helper()
	testenv.Tools(tb, "etcd", "kube-apiserver")
	dir := tb.TempDir()
	c := &Cluster{dir: dir, address: address}
	tb.Cleanup(func() {
		c.apiServer.Stop()
		c.etcd.Stop()
	})

	c.ca = issue(tb, &x509.Certificate{Subject: pkix.Name{CommonName: "test-ca"}}, nil)
	server := issue(tb, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		IPAddresses: []net.IP{c.address.Addr().AsSlice()},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, c.ca)
	for name, content := range map[string]string{
		"ca.crt": c.ca.certPEM, "server.crt": server.certPEM, "server.key": server.keyPEM,
	} {
		testenv.WriteFile(tb, filepath.Join(dir, name), content)
	}
	c.AdminKubeconfig = c.Kubeconfig(tb, "admin", "system:masters")
	c.Admin = c.Client(tb, c.AdminKubeconfig)

	c.etcd = c.startServer(tb, "etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--enable-grpc-gateway=false",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls=unix://localhost:2380")
	c.Restart(tb)
	return c
}

// WatchNodes starts the controller that finds a node unreachable once it has been silent for the grace period.
func (c *Cluster) WatchNodes(tb testing.TB, grace time.Duration) {
	tb.Helper()
	testenv.Tools(tb, "kube-controller-manager")
	tb.Cleanup(c.startServer(tb, "kube-controller-manager", "--kubeconfig="+c.AdminKubeconfig,
		"--leader-elect=false", "--secure-port=0", "--controllers=node-lifecycle-controller",
		"--node-monitor-period=1s", "--node-monitor-grace-period="+grace.String()).Stop)
}

// freeAddress picks a loopback address of the cluster's own, so that no other
// test is handed its port while the API server is stopped.
func freeAddress(tb testing.TB) netip.AddrPort {
	tb.Helper()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(250), rand.N(250), 1+rand.N(250)))
	testenv.Must(tb, err)
	defer listener.Close()
	return netip.MustParseAddrPort(listener.Addr().String())
}

// Client returns a client for any kubeconfig. It closes with the test.
func (c *Cluster) Client(tb testing.TB, kubeconfig string) *kube.Client {
	client := &kube.Client{Kubeconfig: kubeconfig}
	tb.Cleanup(client.Close)
	return client
}

// Stop kills the API server, so that connections are refused. Its objects are kept.
func (c *Cluster) Stop() { c.apiServer.Stop() }

// Restart stops the API server if it runs, starts it on the same address, and waits until it is ready.
func (c *Cluster) Restart(tb testing.TB) {
	tb.Helper()
	c.Stop()
	host := c.address.Addr().String()
	c.apiServer = c.startServer(tb, "kube-apiserver", "--etcd-servers="+etcdURL,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+strconv.Itoa(int(c.address.Port())),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.43.0.0/24",
		"--client-ca-file=ca.crt", "--tls-cert-file=server.crt", "--tls-private-key-file=server.key",
		"--service-account-issuer=https://"+host, "--service-account-key-file=server.key",
		"--service-account-signing-key-file=server.key",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		// No controller makes the default service account.
		"--disable-admission-plugins=ServiceAccount",
		"--allow-privileged", "--enable-priority-and-fairness=false", "--profiling=false")
	c.wait(tb, func(ctx context.Context) error {
		if err := c.Admin.Ready(ctx); err != nil {
			return err
		}
		return c.Admin.Get(ctx, kube.Namespaces+"/default", nil)
	})
}

// Freeze suspends the API server, so that connections are accepted and never answered.
func (c *Cluster) Freeze(tb testing.TB) {
	tb.Helper()
	testenv.Must(tb, c.apiServer.Process().Signal(syscall.SIGSTOP))
	// On a loaded machine, its threads could serve one more request before they stop.
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, c.apiServer.Process().Pid, new(unix.Siginfo),
			unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	testenv.Must(tb, err)
}

// Thaw undoes Freeze, and waits until the API server is ready.
func (c *Cluster) Thaw(tb testing.TB) {
	tb.Helper()
	testenv.Must(tb, c.apiServer.Process().Signal(syscall.SIGCONT))
	c.wait(tb, c.Admin.Ready)
}

func (c *Cluster) startServer(tb testing.TB, name string, args ...string) *testenv.Daemon {
	tb.Helper()
	cmd := exec.Command(name, args...)
	// Fewer collections make for a quicker start.
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), "GOGC=400")
	return testenv.StartSharedDaemon(tb, cmd, filepath.Join(c.dir, name+".log"))
}

// wait repeats try until it succeeds, and shows a server's log if it never does.
func (c *Cluster) wait(tb testing.TB, try func(context.Context) error) {
	tb.Helper()
	const timeout = 5 * time.Minute
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := testenv.Poll(timeout, 100*time.Millisecond, func() error {
		c.etcd.WantRunning(tb)
		c.apiServer.WantRunning(tb)
		return try(ctx)
	})
	if err != nil {
		tb.Fatalf("%v\nthe API server's log ends with:\n%s", err, c.apiServer.Tail())
	}
}
