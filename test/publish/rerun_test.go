package publish

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

// immutable refuses a second PUT of a manifest's name, even with the same content, as Harbor does of a tag.
func immutable() registry.Interceptor {
	var written sync.Map
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/manifests/") ||
			strings.Contains(r.URL.Path, "sha256:") {
			return false
		}
		_, again := written.LoadOrStore(r.URL.Path, true)
		if again {
			http.Error(w, `{"errors": [{"code": "PRECONDITION", "message": "the tag is immutable"}]}`,
				http.StatusPreconditionFailed)
		}
		return again
	}
}

func TestRerunWithImmutableTags(t *testing.T) {
	s, host := onRegistry(t)
	registry.Push(t, s.base, registry.BaseIndex())
	p, key := startProxy(t, host, immutable()), newKey(t)
	sign, device := "--sign-by-sigstore-private-key="+filepath.Join(key, "cosign.key"),
		newVerifier(t, p.Host, "mirror.example.com", key)
	s.env = append(s.env, "COSIGN_PASSWORD="+passphrase)
	for _, architectures := range []string{"amd64", "amd64,arm64"} {
		destination := p.Host + "/edge/" + strings.ReplaceAll(architectures, ",", "-") + ":1"
		merge := func(epoch string, flags ...string) string {
			s.env = append(s.env, "SOURCE_DATE_EPOCH="+epoch)
			digest := s.publish(append(flags, plainHTTP, "--arch="+architectures, "--digestfile=digest",
				destination)...)
			if written, tagged := testenv.ReadFile(t, filepath.Join(s.dir, "digest")),
				testenv.Value(crane.Digest(destination)); written != digest || tagged != digest {
				t.Errorf("publish printed %s, wrote %q and tagged %s", digest, written, tagged)
			}
			testenv.Must(t, os.Remove(filepath.Join(s.dir, "digest")))
			return digest
		}
		s.editNetwork(10)
		first, signed := merge("1760000000"), merge("1770000000", sign)
		testenv.Output(t, device.pull(destination, "--all"))
		p.TakeRequests()
		if third := merge("1780000000", sign); signed != first || third != first {
			t.Errorf("equal content went from %s to %s and %s", first, signed, third)
		}
		if requests := p.TakeRequests(); count(requests, "^(GET|HEAD) ") != len(requests) {
			t.Errorf("a rerun wrote to the registry:\n%s", strings.Join(requests, "\n"))
		}
		s.editNetwork(20)
		fails(t, s.command(plainHTTP, "--arch="+architectures, destination), 1, "the tag is immutable")
	}
}

func TestLostResponseWithImmutableTags(t *testing.T) {
	s, host := onRegistry(t)
	refuse := immutable()
	p := startProxy(t, host, func(w http.ResponseWriter, r *http.Request) bool {
		if refused := refuse(w, r); refused || r.Method != http.MethodPut || r.URL.Path != "/v2/site/manifests/1" {
			return refused
		}
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host}).ServeHTTP(httptest.NewRecorder(), r)
		return respondWith(http.StatusBadGateway)(w, r)
	})
	if got, tagged := s.publish(plainHTTP, p.Host+"/site:1"),
		testenv.Value(crane.Digest(host+"/site:1")); got != tagged {
		t.Errorf("publish printed %s, and tagged %s", got, tagged)
	}
}

func TestAnEditIsNeverOlder(t *testing.T) {
	s, host := onRegistry(t)
	for vlan, epoch := range []string{"1770000000", "1760000000", ""} {
		s.editNetwork(vlan + 1)
		s.env = append(s.env, "SOURCE_DATE_EPOCH="+epoch)
		img := testenv.Value(crane.Pull(host + "/site@" + s.publish(plainHTTP, host+"/site:1")))
		if created := testenv.Value(img.ConfigFile()).Created; created.Unix() != 1770000000 {
			t.Errorf("with SOURCE_DATE_EPOCH=%s the image is from %s", epoch, created)
		}
	}
}
