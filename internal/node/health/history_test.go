package health

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestDeploymentIDUnderComposefs(t *testing.T) {
	m := devicedir.New(t, platform.MicroShift, "", "")
	layer := m.Boot(t, device.Description{Version: "1"})
	id := func(cmdline string) string {
		m.Write(t, "/proc/cmdline", cmdline+"\n")
		id, err := deploymentID(layer)
		testenv.Must(t, err)
		return id
	}
	first := id("rw composefs=7e11ac")
	if first == id("rw composefs=febdf6") {
		t.Error("another base under the same layer has the same ID")
	}
	if id("rw composefs.digest=7e11ac") == id("rw composefs.digest=febdf6") {
		t.Error("another base has the same ID under the argument's newer name")
	}
	if first != id("quiet composefs=?7e11ac rw") {
		t.Error("the same image has another ID when it is booted with other arguments")
	}
}
