package device

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestAWaitEndsWhenGreenbootGivesUp(t *testing.T) {
	b, dir := newFakeBootc(t, "")
	journals := []string{
		"Boot counter is 1, rebooting to try again",
		"Error: Manual intervention required - no rollback trigger",
	}
	tries := 0
	err := b.waitOnGreenboot(t, time.Hour, "it is back", func() error {
		if tries == len(journals) {
			t.Fatal("the wait went on")
		}
		testenv.WriteFile(t, filepath.Join(dir, "journal"), journals[tries])
		tries++
		return errors.New("the broken image runs")
	})
	testenv.WantError(t, err, "it is back", "the broken image runs", "no rollback trigger")
}
