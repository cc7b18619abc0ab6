package image

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
	"github.com/netlayer/netlayer/pkg/layer"
)

// quickTick makes the watchdog count faster. It counts ticks, which a busy machine drops.
const quickTick = 10 * time.Millisecond

func TestSilenceAtAnyStage(t *testing.T) {
	for stage, test := range map[string]struct {
		request   string
		halfwayIn bool
	}{
		"first contact":     {request: "GET /v2/$"},
		"manifest":          {request: "GET /v2/base/manifests/"},
		"within a manifest": {request: "GET /v2/base/manifests/", halfwayIn: true},
		"within a blob":     {request: "GET /v2/base/blobs/", halfwayIn: true},
		"the old tag":       {request: "GET /v2/site/manifests/"},
		"upload":            {request: "PATCH "},
		"the new tag":       {request: "PUT /v2/site/manifests/"},
	} {
		t.Run(stage, func(t *testing.T) {
			w := newWorld(t)
			base := w.push("base:1", newBase("amd64"))
			w.tick, w.options.Retries = quickTick, 4
			w.setIntercept(func(rw http.ResponseWriter, r *http.Request) bool {
				if !regexp.MustCompile(test.request).MatchString(r.Method + " " + r.URL.Path) {
					return false
				}
				if test.halfwayIn {
					_, _ = io.WriteString(rw, "{")
					rw.(http.Flusher).Flush()
				}
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
				return true
			})
			_, err := w.try(Request{Base: base, Destination: w.name("site:1")})
			testenv.WantError(t, err, "gone silent", w.host, "attempts: 2")
		})
	}
}

func TestSilentMirror(t *testing.T) {
	const cure = "that is a mirror, so fix it or remove it from registries.conf"
	for kind, test := range map[string]struct {
		silentAt, setting string
		wantError         bool
	}{
		"at once":             {silentAt: "/"},
		"at the manifest":     {silentAt: "/manifests/"},
		"once it is chosen":   {silentAt: "/blobs/", wantError: true},
		"of a blocked origin": {silentAt: "/", setting: "blocked = true,", wantError: true},
	} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			mirror := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
				if strings.Contains(r.URL.Path, test.silentAt) {
					<-r.Context().Done()
					return
				}
				w.registry.ServeHTTP(rw, r)
			}))
			t.Cleanup(mirror.Close)
			host := mirror.Listener.Addr().String()
			testenv.WriteFile(t, w.options.RegistriesConf, fmt.Sprintf(
				`registry = [{ location = %q, %s mirror = [{ location = "%s/base" }] }]`, w.name("base"), test.setting, host))
			var progress strings.Builder
			w.tick, w.options.Retries, w.options.Progress = quickTick, 4, &progress
			request := Request{Base: w.push("base:1", newBase("amd64")), Destination: "oci:" + t.TempDir()}
			if _, err := w.try(request); test.wantError {
				testenv.WantError(t, err, "nothing from "+host, cure, "attempts: 2")
			} else {
				testenv.Must(t, err)
				testenv.WantText(t, progress.String(), "warning: the registry has gone silent: nothing from "+host, cure)
			}
		})
	}
}

// dawdle takes longer over data than any silence may last.
func dawdle(size int, step func(part int)) {
	const steps = 2 * transport.IdleTimeout
	for i := range steps {
		time.Sleep(quickTick)
		step(size*(i+1)/steps - size*i/steps)
	}
}

func TestSlowTransferIsNotSilence(t *testing.T) {
	t.Run("manifest", func(t *testing.T) {
		w := newWorld(t)
		base := w.push("base:1", newBase("amd64"))
		w.tick = quickTick
		w.setIntercept(func(rw http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/v2/base/manifests/1" {
				return false
			}
			whole := httptest.NewRecorder()
			w.registry.ServeHTTP(whole, r)
			maps.Copy(rw.Header(), whole.Header())
			dawdle(whole.Body.Len(), func(part int) {
				_, _ = rw.Write(whole.Body.Next(part))
				rw.(http.Flusher).Flush()
			})
			return true
		})
		testenv.Must(t, w.open(base, "amd64").Walk(t.Context(), func(string, *tar.Header, io.Reader) error { return nil }))
	})
	// The layer fits into the send buffer, so it is long since read while it still travels.
	t.Run("upload", func(t *testing.T) {
		w := newWorld(t)
		w.tick = quickTick
		w.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.ContentLength > smallLayer {
				var body bytes.Buffer
				dawdle(int(r.ContentLength), func(part int) { _, _ = io.CopyN(&body, r.Body, int64(part)) })
				r.Body = io.NopCloser(&body)
			}
			return false
		})
		w.publish(Request{Destination: w.name("site:1")})
	})
	t.Run("local work", func(t *testing.T) {
		w := newWorld(t)
		w.tick = quickTick
		publication := testenv.Value(w.client().Prepare(t.Context(), Request{Destination: w.name("site:1"), Layers: []*layer.Layer{newLayer(t, "amd64", "a")}}))
		slow := &publication.recipes[0].added[0]
		open := slow.open
		slow.open = func(ctx context.Context) (io.ReadCloser, error) {
			dawdle(0, func(int) {})
			return open(ctx)
		}
		_, err := publication.Publish(t.Context())
		testenv.Must(t, err)
	})
}
