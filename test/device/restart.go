package device

import (
	"slices"
	"testing"

	"github.com/netlayer/netlayer/internal/device/platform"
)

// Newcomer is the pod that starts after the runtime's restart. It stays until the end of that test.
const Newcomer = "newcomer"

func (s *Suite) runtimeRestart(t *testing.T) {
	s.ensureImage(t, s.Images.Current)
	before := s.waitForPodOnNetwork(t, Witness)
	l := s.readLayer(t)
	s.Sh(t, "systemctl restart "+platform.Named(l.Platform).RuntimeUnit(l.Runtime, s.wantStatus(t).Server))

	s.deleteLater(t, Newcomer)
	newcomer := s.waitForPodOnNetwork(t, Newcomer)
	after := s.waitForPodOnNetwork(t, Witness)
	for _, address := range before.Addresses {
		if !slices.Contains(after.Addresses, address) {
			t.Errorf("the running pod lost %s, and has %v", address, after.Addresses)
		}
		if slices.Contains(newcomer.Addresses, address) {
			t.Errorf("%s was given out twice", address)
		}
	}
}

func (s *Suite) reboot(t *testing.T) {
	s.ensureImage(t, s.Images.Current)
	s.changeBoot(t, s.Images.Current, s.Deployer.Reboot)
}
