//go:build linux

package vm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// node is the device under test, and the cluster that it belongs to.
type node struct {
	*machine
	cluster *cluster
	base    base
	// image is the name of the image that the next boot runs, and images holds the layer folders of those built so far.
	image  string
	images map[string][]string
}

// newNode returns a device that runs the base image and has joined the cluster.
func newNode(t *testing.T) *node {
	t.Helper()
	s := newSite(t)
	n := &node{machine: newMachine(t, s), base: newBase(t), images: map[string][]string{"base": nil}}
	n.cluster = newCluster(t, s)
	testenv.Run(t, "cp", "--sparse=always", n.base.path("disk.raw"), s.path("disk.raw"))
	n.deploy(t, "base")
	n.onDisk(t, "install_files", n.joinFiles(t))
	return n
}

// joinFiles are what kubeadm, the primary network and an administrator leave on a server.
func (n *node) joinFiles(t *testing.T) string {
	t.Helper()
	const first = "kubelet-client-first.pem"
	dir := testenv.WriteFiles(t, map[string]string{
		"etc/ssh/authorized_keys":      n.authorizedKey(),
		"etc/kubernetes/admin.conf":    testenv.ReadFile(t, n.cluster.path("admin.conf")),
		"etc/kubernetes/pki/ca.crt":    testenv.ReadFile(t, n.cluster.path("pki/ca.crt")),
		"var/lib/kubelet/pki/" + first: testenv.ReadFile(t, n.cluster.path("kubelet.pem")),
	})
	must(t, os.Symlink(first, filepath.Join(dir, "var/lib/kubelet/pki/kubelet-client-current.pem")))
	must(t, os.CopyFS(dir, os.DirFS("testdata/node")))
	return dir
}

func (n *node) onDisk(t *testing.T, action string, args ...string) {
	t.Helper()
	script(t, "on-disk.sh", append([]string{n.site.path("disk.raw"), action}, args...)...)
}

// deploy shuts the device down and makes an image its default deployment.
func (n *node) deploy(t *testing.T, image string) {
	t.Helper()
	layers := n.layers(t, image)
	n.shutDown(t)
	n.onDisk(t, "deploy", layers...)
	n.image = image
	n.loadBootEntry(t)
}

// loadBootEntry plays the boot loader. A power cut does not call it, so that
// the guest's kernel is the one to recover the file system.
func (n *node) loadBootEntry(t *testing.T) {
	t.Helper()
	n.onDisk(t, "load", n.site.dir)
}

func (n *node) start(t *testing.T, hardware ...string) {
	t.Helper()
	options := strings.TrimSpace(testenv.ReadFile(t, n.site.path("options")))
	n.powerOn(t, append(hardware,
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file="+n.site.path("disk.raw"), "-device", "virtio-blk-pci,drive=disk,addr=2",
		"-kernel", n.site.path("linux"), "-initrd", n.site.path("initrd"),
		"-append", options+" rw console=ttyS0 quiet panic=-1 mitigations=off no_timer_check tsc=reliable cryptomgr.notests init_on_alloc=0 audit=0"))
}

func (n *node) boot(t *testing.T, hardware ...string) {
	t.Helper()
	n.start(t, hardware...)
	n.logIn(t)
}

// run makes sure that the device runs an image, so that any scene can be the first.
func (n *node) run(t *testing.T, image string) {
	t.Helper()
	if n.image != image {
		n.deploy(t, image)
	}
	if n.qemu == nil {
		n.boot(t)
	}
}
