//go:build linux

package try

import (
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestTheStarterPassesAsItIsWritten(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "netlayer.toml")
	testenv.Run(t, testenv.Netlayer(t), "init", "-f", path)
	testenv.WantText(t, outcomes(t, command(t, "-f", path), 0)["cameras"], "passed", "[192.168.50.2/24]")
}
