package machine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/emulator"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
)

// guestInit has a verb for the modules.
const guestInit = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /host /proc /sys
mount -t proc proc /proc
mount -t sysfs sysfs /sys
modprobe -a 9pnet_virtio 9p overlay %s
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
mount -t devtmpfs dev /host/dev
ln -s /proc/self/fd /host/dev/fd
ln -s fd/0 /host/dev/stdin
exec 3>/proc/sysrq-trigger
cd /host
mount --move . /
chroot . /bin/sh -c "$(cat /test)"
# Wait for the console, then reset. An orderly end can deadlock with a namespace that is handing a VF back.
stty onlcr
echo b >&3
`

// guest is a machine in qemu, for what the host's kernel lacks. It sees the host's files and cannot write them.
// It has no udev.
type guest struct {
	modules, kernelOptions string
	// namespaces are further flags of unshare.
	namespaces string
	hardware   []string
}

// RunWithIGB is Run on a guest with an IOMMU and two igb cards that have seven VFs each. One cable joins them, eth0
// and eth1. It stays in the first network namespace, where the kernel puts new VFs, and those of a namespace that ends.
func RunWithIGB(t *testing.T, specs []string, body func(*Machine)) {
	t.Helper()
	g := guest{
		modules: "8021q igb igbvf vfio_pci vfio_iommu_type1", kernelOptions: "intel_iommu=on iommu=pt",
		hardware: []string{"-device", "intel-iommu,intremap=on"},
	}
	for i := 1; i <= 2; i++ {
		g.hardware = append(g.hardware, "-device", fmt.Sprintf("pcie-root-port,id=port%d,slot=%[1]d", i),
			"-netdev", fmt.Sprintf("hubport,id=cable%d,hubid=0", i),
			"-device", fmt.Sprintf("igb,bus=port%d,netdev=cable%[1]d,mac=52:54:00:00:01:0%[1]d,romfile=", i))
	}
	g.run(t, specs, func(m *Machine) {
		m.Sh("mount -o remount,rw /sys")
		body(m)
	})
}

func (g guest) run(t *testing.T, specs []string, body func(*Machine)) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		testenv.Missing(t, "an amd64 machine")
	}
	if !namespace.Inside() {
		testenv.Tools(t, "mmdebstrap", "busybox")
	}
	run(t, specs, body, func(cmd *exec.Cmd) error {
		files, dir := emulator.Dir(t), t.TempDir()
		// The race detector is too slow to emulate.
		cmd.Args[0] = testenv.TestsWithoutRaceDetector(t)
		testenv.WriteFile(t, filepath.Join(dir, "test"), "export TMPDIR=/run "+quote(guestEnvironment(cmd))+
			"\nexec unshare --mount --pid --fork "+g.namespaces+" "+quote(cmd.Args))
		testenv.Must(t, os.WriteFile(filepath.Join(dir, "init"), fmt.Appendf(nil, guestInit, g.modules), 0o755))
		pack := exec.Command("sh", "-ec", `{ cat "$0"; ls init test | busybox cpio -o -H newc; } >initrd`,
			filepath.Join(files, "initramfs.cpio"))
		pack.Dir = dir
		testenv.Output(t, pack)

		// With a second CPU, qemu can crash when new VFs change the memory map.
		args := append([]string{
			"-machine", "q35", "-accel", "tcg", "-cpu", "Westmere", "-m", "1024", "-nodefaults", "-display", "none",
			"-serial", "stdio", "-no-reboot",
			"-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
			"-kernel", filepath.Join(files, "vmlinuz"), "-initrd", filepath.Join(dir, "initrd"),
			"-append", "console=ttyS0 quiet panic=-1 " + g.kernelOptions + " " + emulator.KernelOptions(t),
		}, g.hardware...)
		// The test inside has a shorter limit, which a kernel that hangs would not keep.
		ctx, cancel := context.WithTimeout(t.Context(), 16*time.Minute)
		defer cancel()
		qemu := exec.CommandContext(ctx, filepath.Join(files, "qemu"), args...)
		qemu.Stdout, qemu.Stderr = cmd.Stdout, cmd.Stderr
		testenv.KillWithParent(qemu)
		return qemu.Run()
	})
}

// guestEnvironment is the part of the command's environment that a guest needs.
func guestEnvironment(cmd *exec.Cmd) []string {
	environment := []string{namespace.InsideVariable + "=1"}
	for _, variable := range cmd.Env {
		if name, _, _ := strings.Cut(variable, "="); name == "PATH" || name == "LC_ALL" || name == imagesVariable {
			environment = append(environment, variable)
		}
	}
	return environment
}

func quote(words []string) (line string) {
	for _, word := range words {
		line += "'" + strings.ReplaceAll(word, "'", `'\''`) + "' "
	}
	return line
}
