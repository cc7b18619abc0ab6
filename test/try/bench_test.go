//go:build linux

package try

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

// byHand is the least that shows the same without netlayer: the plugin in new namespaces, and ip.
const byHand = `mount -t tmpfs none /run; mount -t tmpfs none /var/lib
ip netns add pod
export CNI_CONTAINERID=a CNI_NETNS=/run/netns/pod CNI_IFNAME=net1 CNI_PATH=$1
echo "$2" | CNI_COMMAND=ADD "$1/bridge"
ip -n pod address; ip -n pod route
echo "$2" | CNI_COMMAND=DEL "$1/bridge"`

// BenchmarkTry reports the time for one bridge network, and its ratio to running the same plugins by hand.
func BenchmarkTry(b *testing.B) {
	const rounds = 10
	const config = `{"cniVersion":"1.0.0","name":"cameras","type":"bridge","bridge":"br-cam",
		"ipam":{"type":"host-local","subnet":"192.168.50.0/24"}}`
	testenv.Tools(b, "ip")
	out := testenv.Build(b, head)
	plugins := filepath.Dir(testenv.Value(filepath.Glob(out + "/rootfs/*/usr/libexec/netlayer/cni/bridge"))[0])
	timed := func(cmd *exec.Cmd) time.Duration {
		start := time.Now()
		if printed := testenv.Output(b, cmd); !strings.Contains(printed, "192.168.50.2/24") {
			b.Fatal(printed)
		}
		return time.Since(start)
	}
	for b.Loop() {
		var ours, peer time.Duration
		for range rounds {
			ours += timed(command(b, "-f", testenv.Repo(b, "examples/bridge")))
			peer += timed(exec.Command("unshare", "--map-root-user", "--net", "--mount",
				"sh", "-ec", byHand, "sh", plugins, config))
		}
		b.ReportMetric(ours.Seconds()/rounds, "try-s")
		b.ReportMetric(float64(ours)/float64(peer), "x-by-hand")
	}
}
