package cni

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// BreakerDir holds the files of the circuit breakers.
const BreakerDir = device.RunDir + "/breakers"

// arrivalVariable carries the time of a call's arrival through Multus to our wrappers of plugins.
const arrivalVariable = "NETLAYER_ARRIVAL"

var errBreakerOpen = errors.New("no answer to another pod's request just now")

// RecordArrival notes when the call joined the queue, for this process and its children.
func RecordArrival() error { return os.Setenv(arrivalVariable, monotonicNow()) }

// monotonicNow is not the time of day, which jumps early in a device's boot.
func monotonicNow() string {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Every kernel has that clock.
	return strconv.FormatInt(now.Nano(), 10)
}

// Breaker is a circuit breaker for one server, so that the queued calls do not time out on it one after another.
// Its value is the path of a file, which exists from a request that timed out until one that did not.
type Breaker string

// Allow fails if another call's request has timed out since this call arrived. One call at a time is allowed even then,
// as a probe, so that the queue learns when the server is back. An allowed call must report its outcome to done.
func (b Breaker) Allow() (probe bool, done func(timedOut bool), err error) {
	unlock := func() {}
	if probe = b.openedSinceArrival(); probe {
		held, err := host.Lock(string(b)+".lock", unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return true, nil, errBreakerOpen
		}
		if err == nil {
			unlock = held
		}
	}
	return probe, func(timedOut bool) {
		defer unlock()
		if timedOut {
			// Without the file, the next call finds out for itself.
			_ = host.WriteFile(string(b), []byte(monotonicNow()), 0o600)
		} else {
			os.Remove(string(b))
		}
	}, nil
}

func (b Breaker) openedSinceArrival() bool {
	text, _ := os.ReadFile(string(b)) // Absent while the server answers.
	opened, openedErr := strconv.ParseInt(string(text), 10, 64)
	arrival, arrivalErr := strconv.ParseInt(os.Getenv(arrivalVariable), 10, 64)
	return openedErr == nil && arrivalErr == nil && opened > arrival
}
