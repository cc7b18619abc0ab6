package cni

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/host"
)

// arrivalVariable takes a call's arrival through Multus to our wrappers of plugins.
const arrivalVariable = "NETLAYER_ARRIVAL"

// ErrJustSilent spares a call the wait that another has just had.
var ErrJustSilent = errors.New("no answer to another pod's request just now")

// Arrive notes that the call joins the queue, for this process and its children.
func Arrive() error { return os.Setenv(arrivalVariable, now()) }

// now is not the time of day, which jumps early in a device's boot.
func now() string {
	var moment unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &moment) // Every kernel has that clock.
	return strconv.FormatInt(moment.Nano(), 10)
}

// Server is one that the queue waits for only once. Its value is the path of a
// file, which exists from a call that waited in vain until one that did not.
type Server string

// Ask fails if another call has waited in vain since this one arrived. One call at a time
// may ask again even then, so that the queue learns when the server is back.
func (s Server) Ask() (again bool, done func(silent bool), err error) {
	unlock := func() {}
	if again = s.fellSilent(); again {
		held, err := host.Lock(string(s)+".lock", unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return true, nil, ErrJustSilent
		}
		if err == nil {
			unlock = held
		}
	}
	return again, func(silent bool) {
		defer unlock()
		if silent {
			_ = host.WriteFile(string(s), []byte(now()), 0o600) // Without it, the next call finds out for itself.
		} else {
			os.Remove(string(s))
		}
	}, nil
}

func (s Server) fellSilent() bool {
	text, _ := os.ReadFile(string(s)) // Absent while the server answers.
	silence, silenceErr := strconv.ParseInt(string(text), 10, 64)
	arrival, arrivalErr := strconv.ParseInt(os.Getenv(arrivalVariable), 10, 64)
	return silenceErr == nil && arrivalErr == nil && silence > arrival
}
