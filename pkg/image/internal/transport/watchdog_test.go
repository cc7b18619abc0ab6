package transport

import (
	"context"
	"errors"
	"net/http/httptrace"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestTimeouts(t *testing.T) {
	connect := func(ctx context.Context) { httptrace.ContextClientTrace(ctx).GetConn("host") }
	for name, c := range map[string]struct {
		request func(context.Context)
		// want is empty for a request that is left to finish.
		want string
	}{
		"no response": {connect, "nothing from host for 30s"},
		"half a response": {func(ctx context.Context) {
			connect(ctx)
			httptrace.ContextClientTrace(ctx).GotFirstResponseByte()
		}, "for 1m30s"},
		"large blob":   {func(ctx context.Context) { ExpectBlob(ctx, 10*blobRate); connect(ctx) }, "for 40s"},
		"huge blob":    {func(ctx context.Context) { ExpectBlob(ctx, 1<<40); connect(ctx) }, "for 5m0s"},
		"local source": {func(ctx context.Context) { connect(ctx); ExpectBlob(ctx, 1) }, ""},
		"slow stream": {func(ctx context.Context) {
			connect(ctx)
			for stream := Watch(ctx, strings.NewReader(strings.Repeat("x", 10))); ; time.Sleep(20 * time.Second) {
				if _, err := stream.Read(make([]byte, 1)); err != nil {
					break
				}
			}
			ExpectBlob(ctx, 1)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				retrier := Retrier{Progress: progress.New(nil)}
				err := retrier.Do(t.Context(), func(ctx context.Context) error {
					c.request(ctx)
					time.Sleep(time.Hour)
					return ctx.Err()
				})
				if c.want == "" {
					testenv.Must(t, err)
					return
				}
				testenv.WantError(t, err, c.want)
				if !errors.Is(err, errStalled) {
					t.Errorf("%v is no stall", err)
				}
			})
		})
	}
}
