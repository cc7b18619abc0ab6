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
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
	"github.com/netlayer/netlayer/pkg/layer"
)

// fastTick makes the watchdog count faster. It counts ticks, which a busy machine drops.
const fastTick = 10 * time.Millisecond

func TestStallAtAnyStage(t *testing.T) {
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
			f := newFixture(t)
			base := f.push("base:1", newBase("amd64"))
			f.tick, f.options.Retries = fastTick, 4
			f.registry.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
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
			_, err := f.try(Request{Base: base, Destination: f.name("site:1")})
			testenv.WantError(t, err, "gone silent", f.registry.Host, "attempts: 2")
		})
	}
}

func TestStalledMirror(t *testing.T) {
	const hint = "that is a mirror, so fix it or remove it from registries.conf"
	for kind, test := range map[string]struct {
		stallAt, setting string
		wantError        bool
	}{
		"at once":             {stallAt: "/"},
		"at the manifest":     {stallAt: "/manifests/"},
		"once it is chosen":   {stallAt: "/blobs/", wantError: true},
		"of a blocked origin": {stallAt: "/", setting: "blocked = true,", wantError: true},
	} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t)
			mirror := registry.StartProxy(t, f.registry.Host, false)
			mirror.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				stalls := strings.Contains(r.URL.Path, test.stallAt)
				if stalls {
					<-r.Context().Done()
				}
				return stalls
			})
			host := mirror.Host
			testenv.WriteFile(t, f.options.RegistriesConf, fmt.Sprintf(
				`registry = [{ location = %q, %s mirror = [{ location = "%s/base" }] }]`,
				f.name("base"), test.setting, host))
			var progress strings.Builder
			f.tick, f.options.Retries, f.options.Progress = fastTick, 4, &progress
			request := Request{Base: f.push("base:1", newBase("amd64")), Destination: "oci:" + t.TempDir()}
			if _, err := f.try(request); test.wantError {
				testenv.WantError(t, err, "nothing from "+host, hint, "attempts: 2")
			} else {
				testenv.Must(t, err)
				testenv.WantText(t, progress.String(), "warning: the registry has gone silent: nothing from "+host,
					hint)
			}
		})
	}
}

// patientTick leaves a starved registry time to store a blob, where silence would fail the test.
const patientTick = 100 * time.Millisecond

// trickle spreads data over a longer time than any timeout.
func trickle(size int, step func(part int)) {
	const steps = transport.IdleTimeout * 3 / 2
	for i := range steps {
		time.Sleep(patientTick)
		step(size*(i+1)/steps - size*i/steps)
	}
}

func TestSlowTransferIsNoStall(t *testing.T) {
	t.Run("manifest", func(t *testing.T) {
		f := newFixture(t)
		base := f.push("base:1", newBase("amd64"))
		f.tick = patientTick
		f.registry.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/v2/base/manifests/1" {
				return false
			}
			whole := httptest.NewRecorder()
			f.registry.Backend.ServeHTTP(whole, r)
			maps.Copy(rw.Header(), whole.Header())
			trickle(whole.Body.Len(), func(part int) {
				_, _ = rw.Write(whole.Body.Next(part))
				rw.(http.Flusher).Flush()
			})
			return true
		})
		testenv.Must(t, f.open(base, "amd64").Walk(t.Context(), func(string, *tar.Header, io.Reader) error {
			return nil
		}))
	})
	// The layer fits into the send buffer, so reading it ends long before sending does.
	t.Run("upload", func(t *testing.T) {
		f := newFixture(t)
		f.tick = patientTick
		f.registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.ContentLength > smallLayer {
				var body bytes.Buffer
				trickle(int(r.ContentLength), func(part int) { _, _ = io.CopyN(&body, r.Body, int64(part)) })
				r.Body = io.NopCloser(&body)
			}
			return false
		})
		f.publish(Request{Destination: f.name("site:1")})
	})
	t.Run("local work", func(t *testing.T) {
		f := newFixture(t)
		f.tick = patientTick
		publication := testenv.Value(f.client().Prepare(t.Context(), Request{
			Destination: f.name("site:1"), Layers: []*layer.Layer{newLayer(t, "amd64", "a")},
		}))
		slow := &publication.recipes[0].added[0]
		open := slow.open
		slow.open = func(ctx context.Context) (io.ReadCloser, error) {
			trickle(0, func(int) {})
			return open(ctx)
		}
		_, err := publication.Publish(t.Context())
		testenv.Must(t, err)
	})
}
