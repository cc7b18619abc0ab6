//go:build linux && owndisk

package vm

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// TestOwnDisk boots a bootc disk image of yours that holds a netlayer layer and
// its own cluster. The image is not written to.
func TestOwnDisk(t *testing.T) {
	disk := os.Getenv("NETLAYER_VM_DISK")
	if disk == "" {
		t.Fatal("set NETLAYER_VM_DISK to the absolute path of a qcow2 or raw disk image")
	}
	testenv.Tools(t, "qemu-system-x86_64", "qemu-img")
	m := newMachine(t, newSite(t), "qemu-system-x86_64")
	// The disk chooses its kernel's options, so oneCPUAtFirst cannot guard it against qemu's threads.
	m.threads = "single"
	defer m.logFailure(t)
	overlay := m.site.path("overlay.qcow2")
	format := "raw"
	if strings.HasSuffix(disk, ".qcow2") {
		format = "qcow2"
	}
	testenv.Run(t, "qemu-img", "create", "-f", "qcow2", "-b", disk, "-F", format, overlay)

	// systemd reads this credential from the firmware's tables.
	login := "d /var/roothome/.ssh 0700 root root\nf+~ /var/roothome/.ssh/authorized_keys 0600 root root - " +
		base64.StdEncoding.EncodeToString([]byte(m.authorizedKey(t))) + "\n"
	hardware := []string{
		"-drive", "if=none,id=disk,format=qcow2,file=" + overlay, "-device", "virtio-blk-pci,drive=disk,addr=2",
		"-smbios",
		"type=11,value=io.systemd.credential.binary:tmpfiles.extra=" + base64.StdEncoding.EncodeToString([]byte(login)),
		// RHEL needs a newer processor than the other scenarios emulate.
		"-cpu", "max", "-m", "4096",
	}
	for _, boot := range []string{"the first boot", "the boot after a power cut"} {
		m.powerOn(t, append(segmentCards(), hardware...))
		m.logIn(t)
		m.WaitForScript(t, "health passes in "+boot, "netlayer-node health --timeout 60s")
		// These two depend on the site, which the harness's networks do not resemble.
		report, _ := m.Try("set +e; netlayer-node status; netlayer-node selftest")
		t.Log(report)
		m.Sh(t, "sync")
		m.cutPower()
	}
}
