package testenv

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollStopsAtTheFirstSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := 0
		Must(t, Poll(time.Minute, time.Second, func() error {
			if tries++; tries < 3 {
				return errors.New("not yet")
			}
			return nil
		}))
		if tries != 3 {
			t.Errorf("tried %d times, want 3", tries)
		}
	})
}

func TestPollReturnsTheLastErrorAfterTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := Poll(time.Minute, 25*time.Second, func() error { return fmt.Errorf("tried at %s", time.Since(start)) })
		WantError(t, err, "timed out after 1m0s", "tried at 1m15s")
	})
}
