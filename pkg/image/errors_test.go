package image

import (
	"archive/tar"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
	"github.com/netlayer/netlayer/pkg/layer"
)

func TestDamagedCache(t *testing.T) {
	f := newFixture(t)
	want := f.publish(Request{Destination: "oci:" + t.TempDir()})
	entries := testenv.Value(filepath.Glob(filepath.Join(f.options.CacheDir, "*")))
	if len(entries) != 2 {
		t.Fatalf("the cache holds %v, want the multus layer and its record", entries)
	}
	for kind, damage := range map[string]func(path, content string){
		"emptied": func(path, _ string) { testenv.WriteFile(t, path, "") },
		"cut":     func(path, content string) { testenv.WriteFile(t, path, content[:len(content)/2]) },
		"removed": func(path, _ string) { testenv.Must(t, os.Remove(path)) },
		"altered": func(path, content string) {
			// In a record, this is a digit of the diffID.
			digit := map[bool]string{true: "1", false: "0"}[content[100] == '0']
			testenv.WriteFile(t, path, content[:100]+digit+content[101:])
		},
	} {
		for _, entry := range entries {
			content, dir := testenv.ReadFile(t, entry), t.TempDir()
			damage(entry, content)
			if got := f.publish(Request{Destination: "oci:" + dir}); got != want {
				t.Errorf("%s %s: the digest is %s, want %s", kind, entry, got, want)
			}
			testenv.Must(t, validate.Index(testenv.Value(layout.ImageIndexFromPath(dir))))
			if testenv.ReadFile(t, entry) != content {
				t.Errorf("%s %s: it was not repaired", kind, entry)
			}
		}
	}
	f.options.CacheDir = filepath.Join(entries[0], "below-a-file")
	if got := f.publish(Request{Destination: "oci:" + t.TempDir()}); got != want {
		t.Errorf("with no usable cache the digest is %s, want %s", got, want)
	}
}

func TestAlteredBinaryIsNotPacked(t *testing.T) {
	f := newFixture(t)
	l := newLayer(t, "amd64", "cameras")
	for _, file := range l.Groups[0].Files {
		if content, ok := testenv.Value(file.Open()).(*os.File); ok {
			testenv.WriteFile(t, content.Name(), randomData("other"))
			content.Close()
		}
	}
	if _, err := f.try(Request{Layers: []*layer.Layer{l}, Destination: f.name("site:1")}); !errors.Is(err,
		transport.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
	if left := testenv.Value(os.ReadDir(f.options.CacheDir)); len(left) > 0 {
		t.Errorf("the cache keeps %v", left)
	}
}

func TestAlteredBaseIsNotCopied(t *testing.T) {
	f := newFixture(t)
	dir, base := t.TempDir(), newBase("amd64")
	f.publish(Request{Base: f.push("base:1", base), Destination: "oci:" + dir})
	path := filepath.Join(dir, "blobs/sha256", testenv.Value(base.Manifest()).Layers[0].Digest.Hex)
	content := []byte(testenv.ReadFile(t, path))
	content[5]++ // The time in the gzip header, which gzip itself does not check.
	testenv.WriteFile(t, path, string(content))

	if _, err := f.try(Request{Base: "oci:" + dir, Destination: "oci:" + t.TempDir()}); !errors.Is(err,
		transport.ErrCorrupt) {
		t.Errorf("publishing gave %v", err)
	}
	img := testenv.Value(f.client().Open(t.Context(), Source{Name: "oci:" + dir}))
	if err := img.Walk(t.Context(), func(string, *tar.Header, io.Reader) error { return nil }); !errors.Is(err,
		transport.ErrCorrupt) {
		t.Errorf("reading gave %v", err)
	}
}

func TestOnlyTransientResponsesAreRetried(t *testing.T) {
	type answer struct {
		status int
		body   string
	}
	for answer, want := range map[answer]int32{
		{http.StatusTooManyRequests, "slow down"}:                                 3,
		{http.StatusTooManyRequests, `{"errors": [{"code": "TOOMANYREQUESTS"}]}`}: 3,
		{http.StatusRequestTimeout, ""}:                                           3,
		{http.StatusBadGateway, "<html>"}:                                         3,
		{http.StatusBadRequest, `{"errors": [{"code": "NEVER_HEARD_OF"}]}`}:       1,
		{http.StatusForbidden, `{"errors": [{"code": "DENIED"}]}`}:                1,
		{http.StatusUnauthorized, ""}:                                             1,
		{http.StatusNotImplemented, ""}:                                           1,
	} {
		t.Run(http.StatusText(answer.status), func(t *testing.T) {
			f := newFixture(t)
			var attempts atomic.Int32
			f.registry.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
				if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/manifests/") {
					return false
				}
				attempts.Add(1)
				http.Error(rw, answer.body, answer.status)
				return true
			})
			f.options.Retries = 2
			if _, err := f.try(Request{Destination: f.name("site:1")}); err == nil || attempts.Load() != want {
				t.Errorf("%d attempts ended in %v, want %d and an error", attempts.Load(), err, want)
			}
		})
	}
}

func TestMissingImageHasACure(t *testing.T) {
	f := newFixture(t)
	base := f.push("base:1", newBase("amd64"))
	for from, want := range map[Source]string{
		{Name: f.name("base:2")}:                                  "check its name and tag",
		{Name: f.name("bass:1")}:                                  "check its name and tag",
		{Name: base, Digest: "sha256:" + strings.Repeat("0", 64)}: "lacks the pinned digest",
	} {
		if _, err := f.client().Open(t.Context(), from); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %q", from, err, want)
		}
	}
}

func TestServerThatAnswersOKToEverything(t *testing.T) {
	f := newFixture(t)
	f.registry.Intercept(func(rw http.ResponseWriter, _ *http.Request) bool {
		rw.Header().Set("Content-Length", "6")
		_, _ = io.WriteString(rw, "Log in")
		return true
	})
	if _, err := f.try(Request{Destination: f.name("site:1")}); err == nil ||
		!strings.Contains(err.Error(), "see that a registry answers") {
		t.Errorf("got %v", err)
	}
}

func TestParentDirectoriesAreCreated(t *testing.T) {
	f := newFixture(t)
	for _, prefix := range []string{"oci:", "oci-archive:"} {
		name := prefix + filepath.Join(t.TempDir(), "dist", "sites", "north")
		if want, got := f.publish(Request{Destination: name}),
			testenv.Value(f.client().Digest(t.Context(), name)); got != want {
			t.Errorf("%s has %s, want %s", name, got, want)
		}
	}
}
