package device

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

const greenbootUnit = "greenboot-healthcheck.service"

func (s *Suite) health(t *testing.T) {
	s.ensureImage(t, s.Images.Current)
	s.readLayer(t)
	s.wantHealthy(t)
	t.Log(s.Sh(t, "netlayer-node status"))
	t.Log(s.Sh(t, "netlayer-node selftest"))
	if failed := s.Sh(t, "systemctl list-units --failed --no-legend 'netlayer*'"); failed != "" {
		t.Errorf("units have failed:\n%s", failed)
	}
}

func (s *Suite) hasGreenboot(t *testing.T) bool {
	t.Helper()
	return s.Succeeds(t, "systemctl is-enabled --quiet "+greenbootUnit)
}

// waitForGreenboot waits for its verdict, if it is enabled, since a reboot before that counts as a failed attempt.
func (s *Suite) waitForGreenboot(t *testing.T) (enabled bool) {
	t.Helper()
	if !s.hasGreenboot(t) {
		return false
	}
	testenv.Must(t, s.waitOnGreenboot(t, s.timeout, "greenboot has passed the boot", func() error {
		_, err := s.Try("systemctl is-active " + greenbootUnit)
		return err
	}))
	return true
}

// waitOnGreenboot ends early, with an error, once greenboot has said that it will neither reboot nor roll back.
func (s *Shell) waitOnGreenboot(t *testing.T, timeout time.Duration, what string, try func() error) error {
	t.Helper()
	start := time.Now()
	var gaveUp error
	err := testenv.Poll(timeout, time.Second, func() error {
		err := try()
		if err == nil {
			return nil
		}
		log, _ := s.Try("journalctl -b -o cat -u " + greenbootUnit) // The device may be rebooting.
		if strings.Contains(log, "Manual intervention required") {
			gaveUp = fmt.Errorf("%w, and greenboot has given up:\n%s", err, log)
			return nil
		}
		return err
	})
	if err := cmp.Or(gaveUp, err); err != nil {
		return fmt.Errorf("waiting until %s: %w", what, err)
	}
	t.Logf("%s after %s", what, time.Since(start).Round(time.Second))
	return nil
}

// wantHealthy takes greenboot's word for it, or else runs the check.
func (s *Suite) wantHealthy(t *testing.T) {
	t.Helper()
	if !s.waitForGreenboot(t) {
		s.Sh(t, HealthCheck)
	}
}

// wantWorking follows each boot of a layer that should work.
func (s *Suite) wantWorking(t *testing.T, image string) {
	t.Helper()
	s.WaitForWitness(t)
	s.wantHealthy(t)
	s.wantBooted(t, image)
}

// brokenLayer leaves the way back to greenboot, and takes it by hand on a device that has none.
func (s *Suite) brokenLayer(t *testing.T) {
	good := s.ensureLayer(t)
	s.WaitForWitness(t)
	returnsByItself := s.waitForGreenboot(t)
	s.Deployer.Switch(t, s.Images.Broken)
	if returnsByItself {
		// By default greenboot boots the image four times.
		testenv.Must(t, s.waitOnGreenboot(t, 4*s.timeout, "greenboot has rolled back", func() error {
			booted, rollback, err := s.Deployer.Deployments()
			if err == nil && (booted != good || rollback != s.Images.Broken) {
				err = fmt.Errorf("the device runs %s, with %s to roll back to", booted, rollback)
			}
			return err
		}))
	} else {
		s.wantBooted(t, s.Images.Broken)
		s.readLayer(t)
		out, err := s.Try(HealthCheck + " 2>&1")
		if err == nil || errors.Is(err, ErrUnreachable) {
			t.Errorf("the health check did not fail: %v", err)
		}
		t.Logf("the health check says:\n%s", out)
		s.Deployer.Rollback(t)
	}
	s.wantWorking(t, good)
}
