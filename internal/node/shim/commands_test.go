package shim

import (
	"testing"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
)

func TestCheck(t *testing.T) {
	n := newNode(t, "red,blue")
	n.fails("CHECK", types.ErrUnknownContainer, "container sandbox has no eth0")
	n.succeeds("ADD")
	n.succeeds("CHECK")
	n.wantCalls("CHECK primary eth0", "CHECK red net1")
	n.fail("CHECK red net1", 123, "the address is gone")
	n.fails("CHECK", types.ErrInternal, `network "red" on net1: `, "the address is gone")
}

func TestStatusIsThePrimarysAlone(t *testing.T) {
	n := newNode(t, "")
	n.args = skel.CmdArgs{}
	n.setAPI(unavailable)
	n.remove(device.SyncedPath)
	n.succeeds("STATUS")
	n.wantCalls("STATUS primary")
	n.fail("STATUS primary", 51, "no tunnel")
	n.fails("STATUS", 51, "no tunnel")
	n.remove(primaryPath)
	n.fails("STATUS", types.ErrPluginNotAvailable, "the primary network is not ready")
}

func TestGCFreesOnlyWhatTheRuntimeDoesNotList(t *testing.T) {
	n := attachedNode(t)
	n.args.ContainerID = "live"
	n.succeeds("ADD")
	n.args, n.config.RuntimeConfig = skel.CmdArgs{}, nil

	n.succeeds("GC")
	n.wantCalls()
	n.config.ValidAttachments = []byte("{}")
	n.fails("GC", types.ErrDecodingFailure, "read the valid attachments")
	n.wantCalls()

	n.config.ValidAttachments = []byte(`[{"containerID":"live","ifname":"eth0"}]`)
	n.succeeds("GC")
	n.wantCalls("release", "stop renewing", "DEL red net1", "DEL primary eth0", "GC primary")
	if record := n.wantAttached("shop/red"); record.ContainerID != "live" {
		t.Errorf("%s is left", record.ContainerID)
	}

	n.config.ValidAttachments = []byte("[]")
	n.succeeds("GC")
	if records := n.records(); records != nil {
		t.Errorf("an empty list leaves %s", marshal(records))
	}
}
