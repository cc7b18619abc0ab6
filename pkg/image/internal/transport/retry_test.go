package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/containers/image/v5/docker"
	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/internal/testenv"
)

func requestError(cause error) error {
	return &url.Error{Op: "Get", URL: "https://registry.example.com/v2/?ticket=secret", Err: cause}
}

func TestAttemptsByError(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		attempts int
		text     string
	}{
		"lost connection":   {requestError(io.EOF), 4, "(attempts: 4)"},
		"cut short":         {io.ErrUnexpectedEOF, 4, "(attempts: 4)"},
		"too many requests": {docker.ErrTooManyRequests, 4, "(attempts: 4)"},
		"bare status":       {errors.New("StatusCode: 503"), 4, "(attempts: 4)"},
		"DNS timeout":       {requestError(&net.DNSError{IsTimeout: true}), 4, "(attempts: 4)"},
		"stall":             {&stallError{"host", time.Minute}, 2, "nothing from host for 1m0s (attempts: 2)"},
		"unknown host":      {requestError(&net.DNSError{IsNotFound: true, Err: "no such host"}), 1, "no such host"},
		"TLS alert":         {requestError(&net.OpError{Op: "remote error", Err: io.EOF}), 1, "remote error"},
		"certificate":       {requestError(&tls.CertificateVerificationError{Err: io.EOF}), 1, "--cert-dir"},
		"plain HTTP":        {requestError(http.ErrSchemeMismatch), 1, "--tls-verify=false"},
		"denied":            {errors.New("StatusCode: 403"), 1, "podman login"},
		"corrupt":           {requestError(ErrCorrupt), 1, "does not match"},
		"local file":        {requestError(&fs.PathError{Op: "read", Path: "blob", Err: io.EOF}), 1, "read blob"},
	} {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			attempts, retrier := 0, Retrier{Retries: 3, Progress: progress.New(&log)}
			err := retrier.Do(t.Context(), func(context.Context) error { attempts++; return c.err })
			testenv.WantError(t, err, c.text)
			if attempts != c.attempts || !errors.Is(err, c.err) {
				t.Errorf("%d attempts ended in %v, want %d", attempts, err, c.attempts)
			}
			if printed := fmt.Sprint(err, &log); strings.Contains(printed, "secret") {
				t.Errorf("a URL's query was printed: %s", printed)
			}
		})
	}
}

func TestDelayDoublesUpToAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seconds []float64
		start, retrier := time.Now(), Retrier{Retries: 4, Delay: 20 * time.Second, Progress: progress.New(nil)}
		testenv.Must(t, retrier.Do(t.Context(), func(context.Context) error {
			if seconds = append(seconds, time.Since(start).Seconds()); len(seconds) < 5 {
				return io.ErrUnexpectedEOF
			}
			return nil
		}))
		if diff := cmp.Diff([]float64{0, 20, 60, 120, 180}, seconds); diff != "" {
			t.Error(diff)
		}
	})
}
