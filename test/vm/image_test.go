//go:build linux

package vm

import "testing"

func (n *node) layers(t *testing.T, image string) []string {
	t.Helper()
	return n.images[image]
}
