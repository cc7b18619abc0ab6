package health

import (
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/status"
)

func TestTheWaitForAPodRollsNoHealthyDeviceBack(t *testing.T) {
	const timeout, never = 10 * time.Minute, 24 * time.Hour
	for name, test := range map[string]struct {
		podAt, downFrom, downUntil time.Duration
		want                       []string
	}{
		"a late pod": {9 * time.Minute, never, never, nil},
		"no pod":     {never, never, never, []string{"no-pod-started"}},
		"a restart as the wait ends": {
			never, timeout - time.Minute, timeout + time.Minute, []string{"no-pod-started"},
		},
		"a slow start and a late pod":  {18 * time.Minute, 0, 9 * time.Minute, nil},
		"a runtime that stays stopped": {never, time.Minute, never, []string{"runtime-down"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, c := time.Now(), &check{log: io.Discard, timeout: timeout}
			report, err := c.awaitPod(t.Context(), func() *status.Report {
				time.Sleep(time.Second)
				now := time.Since(start)
				r := &status.Report{Node: "node-1", AwaitsPod: now < test.podAt}
				if test.downFrom <= now && now < test.downUntil {
					r.Faults = []fault.Fault{fault.RuntimeDown.New("crio.service is failed", "start it")}
				}
				return r
			})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, f := range report.Faults {
				got = append(got, f.Name())
			}
			if !slices.Equal(got, test.want) || time.Since(start) > 2*timeout {
				t.Errorf("%s: got %v after %v, want %v", name, got, time.Since(start), test.want)
			}
		})
	}
}
