package health

import (
	"encoding/binary"
	"os"
	"testing"

	"golang.org/x/sys/unix"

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

// A soft reboot keeps the kernel's arguments, which name the image that the kernel started with.
func TestDeploymentIDAfterASoftReboot(t *testing.T) {
	m := devicedir.New(t, platform.MicroShift, "", "")
	layer := m.Boot(t, device.Description{Version: "1"})
	id := func(cmdline string) string {
		m.Write(t, "/proc/cmdline", cmdline+"\n")
		return testenv.Value(deploymentID(layer))
	}
	const deployments = "/sysroot/ostree/deploy/os/deploy/"
	for _, name := range []string{"old", "new"} {
		m.Write(t, deployments+name+".0/.keep", "")
		testenv.Must(t, os.Symlink(deployments+name+".0", layer.Path(name)))
	}
	underOstree, underComposefs := id("ostree=/new"), id("composefs=new")

	var stat unix.Stat_t
	testenv.Must(t, unix.Stat(layer.Path(deployments, "new.0"), &stat))
	noted := []byte("composefs\x00\x00\x00\x00\x00\x00\x00\x01\x00b\x0a\x00\x00\x00\x00" +
		"backing-root-device-inode\x00\x00\x00\x00\x00\x00\x00")
	noted = binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(noted, stat.Dev), stat.Ino)
	m.Write(t, "/run/ostree-booted", string(noted)+"\x00(tt)\x1a")
	if id("ostree=/old") != underOstree || id("ostree=/gone") != underOstree {
		t.Error("an ostree deployment has another ID after a soft reboot")
	}
	m.Write(t, "/proc/self/mountinfo", "30 1 0:28 / / ro - overlay composefs:new ro\n")
	if id("composefs=old") != underComposefs {
		t.Error("a composefs image has another ID after a soft reboot")
	}
}
