package testenv

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

// The defaults of Wait. The timeout is many times what an idle machine needs.
const (
	waitTimeout  = 2 * time.Minute
	waitInterval = 50 * time.Millisecond
)

// Poll calls try at once and then at each interval, until it succeeds. After the timeout it returns the last error.
func Poll(timeout, interval time.Duration, try func() error) error {
	for deadline := time.Now().Add(timeout); ; time.Sleep(interval) {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("timed out after %s: %w", timeout, err)
		}
	}
}

// Wait polls until try succeeds, and ends the test with the last error if that takes two minutes.
func Wait(tb testing.TB, try func() error) {
	tb.Helper()
	Must(tb, Poll(waitTimeout, waitInterval, try))
}

// WaitUntil is Wait for a condition, which what describes: "the server listens".
func WaitUntil(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	Wait(tb, func() error {
		if !condition() {
			return errors.New("waiting until " + what)
		}
		return nil
	})
}
