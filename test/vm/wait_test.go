//go:build linux

package vm

import (
	"testing"
	"time"

	suite "github.com/netlayer/netlayer/test/device"
)

// timeout bounds every wait. It is many times what an idle emulator needs.
const timeout = 5 * time.Minute

func waitFor(t *testing.T, what string, try func() error) {
	t.Helper()
	suite.WaitFor(t, timeout, what, try)
}
