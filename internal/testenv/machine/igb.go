package machine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/emulator"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
)

// igbInit stays in the first network namespace, where the kernel puts new VFs, and those of a namespace that ends.
const igbInit = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /host /proc /sys
mount -t proc proc /proc
mount -t sysfs sysfs /sys
modprobe -a 9pnet_virtio 9p overlay 8021q igb igbvf vfio_pci vfio_iommu_type1
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
mount -t devtmpfs dev /host/dev
exec 3>/proc/sysrq-trigger
cd /host
mount --move . /
chroot . /bin/sh -c "$(cat /test)"
# Wait for the console, then reset. An orderly end can deadlock with a namespace that is handing a VF back.
stty onlcr
echo b >&3
`

// RunWithIGB is Run in qemu, on a machine with an IOMMU and two igb cards that have seven VFs each. One cable joins
// them, eth0 and eth1. The guest sees the host's files and cannot write them. It has no udev.
func RunWithIGB(t *testing.T, specs []string, body func(*Machine)) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		testenv.Missing(t, "an amd64 machine")
	}
	withSysfs := func(m *Machine) {
		m.Sh("mount -o remount,rw /sys")
		body(m)
	}
	if !namespace.Inside() {
		testenv.Tools(t, "mmdebstrap", "busybox")
	}
	run(t, specs, withSysfs, func(cmd *exec.Cmd) error {
		files, dir := emulator.Dir(t), t.TempDir()
		testenv.WriteFile(t, filepath.Join(dir, "test"),
			"export TMPDIR=/run "+quote(guestEnvironment(cmd))+"\nexec unshare --mount --pid --fork "+quote(cmd.Args))
		testenv.Must(t, os.WriteFile(filepath.Join(dir, "init"), []byte(igbInit), 0o755))
		pack := exec.Command("sh", "-ec", `{ cat "$0"; ls init test | busybox cpio -o -H newc; } >initrd`,
			filepath.Join(files, "initramfs.cpio"))
		pack.Dir = dir
		testenv.Output(t, pack)

		// With a second CPU, qemu can crash when new VFs change the memory map.
		args := []string{
			"-machine", "q35", "-accel", "tcg", "-cpu", "Westmere", "-m", "1024", "-nodefaults", "-display", "none",
			"-serial", "stdio", "-no-reboot", "-device", "intel-iommu,intremap=on",
			"-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
			"-kernel", filepath.Join(files, "vmlinuz"), "-initrd", filepath.Join(dir, "initrd"),
			"-append", "console=ttyS0 quiet panic=-1 intel_iommu=on iommu=pt " + emulator.KernelOptions(t),
		}
		for i := 1; i <= 2; i++ {
			args = append(args, "-device", fmt.Sprintf("pcie-root-port,id=port%d,slot=%[1]d", i),
				"-netdev", fmt.Sprintf("hubport,id=cable%d,hubid=0", i),
				"-device", fmt.Sprintf("igb,bus=port%d,netdev=cable%[1]d,mac=52:54:00:00:01:0%[1]d,romfile=", i))
		}
		// The test inside has a shorter limit, which a kernel that hangs would not keep.
		ctx, cancel := context.WithTimeout(t.Context(), 16*time.Minute)
		defer cancel()
		guest := exec.CommandContext(ctx, filepath.Join(files, "qemu"), args...)
		guest.Stdout, guest.Stderr = cmd.Stdout, cmd.Stderr
		testenv.KillWithParent(guest)
		return guest.Run()
	})
}
