//go:build linux

package vm

import (
	"testing"
)

// The node is the suite's Deployer, in bootc's place.

func (n *node) Deployments() (booted, rollback string, err error) {
	return string(n.image), string(n.rollback), nil
}

func (n *node) Switch(t *testing.T, to string) {
	t.Helper()
	n.deploy(t, image(to))
	n.bootAgain(t)
}

func (n *node) Rollback(t *testing.T) {
	t.Helper()
	if look := n.beforeRollback; look != nil {
		n.beforeRollback = nil
		look()
	}
	n.Sh(t, "ostree admin set-default 1")
	n.shutDown(t)
	n.loadBootEntry(t)
	n.image, n.rollback = n.rollback, n.image
	n.bootAgain(t)
}

func (n *node) Reboot(t *testing.T) {
	t.Helper()
	n.Sh(t, n.beforeShutdown)
	n.beforeShutdown = ""
	n.shutDown(t)
	n.bootAgain(t)
}

func (n *node) bootAgain(t *testing.T) {
	t.Helper()
	if boot := n.nextBoot; boot != nil {
		n.nextBoot = nil
		boot()
		return
	}
	n.boot(t)
}
