package whereabouts

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestFlatFileIsTheFirstThatHasContent(t *testing.T) {
	const (
		usual     = "/etc/cni/net.d/whereabouts.d/whereabouts.conf"
		openShift = "/etc/kubernetes/cni/net.d/whereabouts.d/whereabouts.conf"
	)
	root := testenv.WriteFiles(t, map[string]string{
		usual[1:]: `{"network_name":"usual"}`, openShift[1:]: "\x00\x00", "own.conf": `{"network_name":"own"}`,
	})
	for named, want := range map[string]string{"": "usual", "/gone": "usual", "/etc": "usual", "/own.conf": "own"} {
		if flat, err := findFlatFile(root, named); flat.NetworkName != want {
			t.Errorf("configuration_path %q gives %+v, %v; want %s", named, flat, err, want)
		}
	}
}

func TestEarlierBinaryIsTheNodesOrElseTheBakedOne(t *testing.T) {
	ours, node := device.IPAMDir+":"+device.BinDir, testenv.WriteFiles(t, map[string]string{"whereabouts": ""})
	for path, want := range map[string]string{ours: bakedBinary, ours + ":" + node: node + "/whereabouts"} {
		if got := earlierBinary(path); got != want {
			t.Errorf("on %s: got %s, want %s", path, got, want)
		}
	}
}
