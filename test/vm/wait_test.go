//go:build linux

package vm

import (
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

// timeout bounds every wait. It is many times what an idle emulator needs.
const timeout = 5 * time.Minute

// waitFor polls slowly, to spare the emulated CPU, and logs how long the wait took.
func waitFor(t *testing.T, what string, try func() error) {
	t.Helper()
	start := time.Now()
	if err := testenv.Poll(timeout, time.Second, try); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
	t.Logf("%s after %s", what, time.Since(start).Round(time.Second))
}
