package cni

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestBreakerAllowsOneProbeAfterATimeout(t *testing.T) {
	t.Setenv(arrivalVariable, "")
	testenv.Must(t, RecordArrival())
	breaker := Breaker(filepath.Join(t.TempDir(), "new", "api"))
	allow := func(who string, wantProbe bool) (done func(timedOut bool)) {
		t.Helper()
		probe, done, err := breaker.Allow()
		if err != nil || probe != wantProbe {
			t.Fatalf("%s: probe is %v, %v", who, probe, err)
		}
		return done
	}
	allow("the first call", false)(true)
	done := allow("a queued call", true)
	if _, _, err := breaker.Allow(); !errors.Is(err, errBreakerOpen) {
		t.Errorf("a call beside the probe: %v", err)
	}
	done(false)
	allow("a queued call, with the server back", false)(true)
	testenv.Must(t, RecordArrival())
	allow("a call that arrives after the timeout", false)(false)
}
