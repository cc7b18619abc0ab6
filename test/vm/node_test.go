//go:build linux

package vm

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/emulator"
	suite "github.com/netlayer/netlayer/test/device"
)

// node is the device under test, and the cluster that it belongs to.
type node struct {
	*machine
	*suite.Suite
	controlPlane *controlPlane
	base         base
	// image is the default deployment's, and rollback the other one's.
	image, rollback image
	// layers has the directories of each image made so far.
	layers map[image][]string
	// plantSlot holds the card whose name differs between machines.
	plantSlot int
	// telco, if set, is the machine of the next boots, in place of those two.
	telco *telcoMachine
	// In the suite's next reboot, the script beforeShutdown runs first, and nextBoot replaces the boot.
	beforeShutdown string
	nextBoot       func()
	// beforeRollback runs in the boot that the suite's next rollback ends.
	beforeRollback func()
}

// The two machines differ in the slot, and so the name, of their card to the plant, and in their firmware.
const (
	firstMachine  = 8
	secondMachine = 9
)

// newNode returns a device, switched off, that has the base image and has joined the cluster.
func newNode(t *testing.T) *node {
	t.Helper()
	s, b := newSite(t), newBase(t)
	n := &node{
		machine: newMachine(t, s, filepath.Join(emulator.Dir(t), "qemu")), base: b,
		layers: map[image][]string{}, plantSlot: firstMachine,
	}
	n.controlPlane = newControlPlane(t, s)
	n.Suite = &suite.Suite{
		Pods: suite.NewPods(n.Shell, n.controlPlane.api, podImage), Deployer: n,
		Images: suite.Images{
			Base: string(plain), Previous: string(first), Current: string(second), Broken: string(broken),
		},
		Network: "default/pool", Disrupt: true,
	}
	testenv.Run(t, "cp", "--sparse=always", n.base.path("disk.raw"), s.path("disk.raw"))
	n.deploy(t, plain)
	n.onDisk(t, "install_files", n.joinFiles(t))
	return n
}

// joinFiles are what kubeadm, the primary network and an administrator leave on a server.
func (n *node) joinFiles(t *testing.T) string {
	t.Helper()
	const firstCertificate = "kubelet-client-first.pem"
	dir := testenv.WriteFiles(t, map[string]string{
		"etc/ssh/authorized_keys":                 n.authorizedKey(t),
		"etc/kubernetes/admin.conf":               testenv.ReadFile(t, n.controlPlane.path("admin.conf")),
		"etc/kubernetes/pki/ca.crt":               testenv.ReadFile(t, n.controlPlane.path("pki/ca.crt")),
		"var/lib/kubelet/pki/" + firstCertificate: testenv.ReadFile(t, n.controlPlane.path("kubelet.pem")),
	})
	testenv.Must(t, os.Symlink(firstCertificate, filepath.Join(dir, "var/lib/kubelet/pki/kubelet-client-current.pem")))
	testenv.Must(t, os.CopyFS(dir, os.DirFS("testdata/node")))
	return dir
}

func (n *node) onDisk(t *testing.T, action string, args ...string) {
	t.Helper()
	script(t, "on-disk.sh", append([]string{n.site.path("disk.raw"), action}, args...)...)
}

// deploy shuts the device down and makes an image its default deployment.
func (n *node) deploy(t *testing.T, i image) {
	t.Helper()
	if _, ok := n.layers[i]; !ok {
		n.layers[i] = n.base.addedLayers(t, i)
	}
	n.shutDown(t)
	n.onDisk(t, "deploy", n.layers[i]...)
	n.image, n.rollback = i, n.image
	n.loadBootEntry(t)
}

// loadBootEntry stands in for the boot loader. A power cut does not call it, so that
// the guest's kernel is the one to recover the file system.
func (n *node) loadBootEntry(t *testing.T) {
	t.Helper()
	n.onDisk(t, "load", n.site.dir)
}

// imageOptions are those of the image's kargs.d, which bootc would have put in the boot entry.
func (n *node) imageOptions(t *testing.T) (options []string) {
	t.Helper()
	files, err := filepath.Glob(n.site.path("kargs.d/*.toml"))
	testenv.Must(t, err)
	for _, path := range files {
		var file struct {
			Kargs         []string
			Architectures []string `toml:"match-architectures"`
		}
		_, err := toml.DecodeFile(path, &file)
		testenv.Must(t, err)
		if file.Architectures == nil || slices.Contains(file.Architectures, "x86_64") {
			options = append(options, file.Kargs...)
		}
	}
	return options
}

// noIOMMU undoes the default of Debian's kernel, so that only the image's own options can switch it on.
const noIOMMU = "intel_iommu=off"

// oneCPUAtFirst leaves the second CPU to the initramfs. Probing PCI changes the memory map, and
// qemu can then crash, or send another CPU's write to the wrong device.
const oneCPUAtFirst = "maxcpus=1"

// start returns once the initramfs mounts the disk. Nothing of the image has run by then, so
// a stall or a crash is the emulator's, and the start is made again.
func (n *node) start(t *testing.T) {
	t.Helper()
	for range 3 {
		if n.switchOn(t); n.reachesDisk() {
			return
		}
		t.Logf("the emulator stalls or ends, so the power is cycled:\n%s", n.qemu.Tail())
		n.cutPower()
	}
	t.Fatal("the kernel never reaches the disk")
}

func (n *node) reachesDisk() bool {
	mounting := func() bool { return strings.Contains(n.qemu.Log(), "mounting the disk") }
	return testenv.Poll(timeout/5, 100*time.Millisecond, func() error {
		if n.qemu.Running() && !mounting() {
			return errors.New("the kernel is still starting")
		}
		return nil
	}) == nil && n.qemu.Running()
}

func (n *node) switchOn(t *testing.T) {
	t.Helper()
	hardware := slices.Concat(segmentCards(), nic("plant", n.plantSlot), n.site.cable("plant"), n.firmware())
	if n.telco != nil {
		hardware = n.telco.hardware(n.site)
	}
	options := strings.TrimSpace(testenv.ReadFile(t, n.site.path("options")))
	n.powerOn(t, append(hardware,
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file="+n.site.path("disk.raw"), "-device",
		"virtio-blk-pci,drive=disk,addr=2",
		"-kernel", n.site.path("linux"), "-initrd", n.site.path("initrd"),
		"-append", strings.Join(append([]string{
			options, "rw console=ttyS0 quiet panic=-1", oneCPUAtFirst, emulator.KernelOptions(t), noIOMMU,
		}, n.imageOptions(t)...), " ")))
}

func (n *node) boot(t *testing.T) {
	t.Helper()
	n.start(t)
	n.logIn(t)
}

// ensureImage makes sure that the device runs an image, so that any scenario can be the first.
func (n *node) ensureImage(t *testing.T, i image) {
	t.Helper()
	if n.image != i {
		n.deploy(t, i)
	}
	if n.qemu == nil {
		n.boot(t)
	}
}
