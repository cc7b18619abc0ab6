package publish

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"golang.org/x/crypto/bcrypt"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

// guardTag puts an image at a tag, and returns a check that it is still there and whole.
func guardTag(t *testing.T, reference string, options ...remote.Option) (wantTagUnchanged func()) {
	t.Helper()
	old := registry.BaseImage("s390x")
	registry.Push(t, reference, old, options...)
	return func() {
		t.Helper()
		img := testenv.Value(crane.Pull(reference, func(o *crane.Options) { o.Remote = options }))
		if testenv.Value(img.Digest()) != testenv.Value(old.Digest()) {
			t.Errorf("%s has moved", reference)
		}
		testenv.Must(t, validate.Image(img))
	}
}

func TestCredentialsAndCertificate(t *testing.T) {
	t.Parallel()
	const password, wrongPassword = "right-Pa55word", "wrong-Pa55word"
	users := testenv.WriteFiles(t, map[string]string{
		"htpasswd": "ci:" + string(testenv.Value(bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost))),
	})
	host := startDockerRegistry(t,
		fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}", filepath.Join(users, "htpasswd")), "")
	login := remote.WithAuth(&authn.Basic{Username: "ci", Password: password})
	registry.Push(t, host+"/os:1", registry.BaseImage(runtime.GOARCH), login)
	wantTagUnchanged := guardTag(t, host+"/site:1", login)

	p := registry.StartProxy(t, host, true)
	s, destination, trust := newSite(t, p.Host+"/os:1"), p.Host+"/site:1", "--cert-dir="+p.CertDir
	secrets := []string{password, wrongPassword}
	authFile := func(password string) string {
		token := base64.StdEncoding.EncodeToString([]byte("ci:" + password))
		secrets = append(secrets, token)
		return s.write(password[:5]+".json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, p.Host, token))
	}
	right, wrong := authFile(password), authFile(wrongPassword)

	printed := fails(t, s.command("--authfile", right, destination), 1, "certificate signed by unknown authority",
		"--cert-dir") +
		fails(t, s.command("--authfile", right, "--layer-only", host+"/site:1"), 1, "--tls-verify=false") +
		fails(t, s.command(trust, destination), 1, "read "+s.base, "authentication required", "podman login") +
		fails(t, s.command(trust, "--authfile", wrong, destination), 1, "read "+s.base, "authentication required") +
		fails(t, s.command(trust, "--authfile", wrong, "--layer-only", destination), 1, "publish "+destination,
			"authentication required") +
		fails(t, s.command(trust, "ci:"+password+"@"+destination), 1, "cannot hold credentials")
	for _, secret := range append(secrets, "Trying again") {
		if strings.Contains(printed, secret) {
			t.Errorf("%q was printed:\n%s", secret, printed)
		}
	}
	wantTagUnchanged()

	wantCredsStoreFollowed(s, p.Host, password, trust, destination)
	s.publish(trust, "--authfile", right, destination)
	s.env = append(s.env, "REGISTRY_AUTH_FILE="+right)
	s.publish(trust, destination)
}

// wantCredsStoreFollowed has the config that docker login leaves with Docker Desktop.
func wantCredsStoreFollowed(user *site, host, password string, args ...string) {
	s := *user
	config := s.write("docker/config.json", fmt.Sprintf(`{"auths": {%q: {}}, "credsStore": "test"}`, host))
	s.env = append(slices.Clone(s.env), "DOCKER_CONFIG="+filepath.Dir(config), "PATH="+s.dir+":"+os.Getenv("PATH"))
	fails(s, s.command(args...), 1, "warning: going on with no login", config, "docker-credential-test",
		"authentication required")

	store := s.write("docker-credential-test", fmt.Sprintf(`#!/bin/sh
echo "$1 $(cat)" >>"$0.asked"
echo '{"Username": "ci", "Secret": %q}'
`, password))
	testenv.Must(s, os.Chmod(store, 0o755))
	s.publish(args...)
	if asked := testenv.ReadFile(s, store+".asked"); asked != "get "+host+"\n" {
		s.Errorf("the store was asked %q, want one question about %s", asked, host)
	}
	// A login in a file wins.
	fails(s, s.command(append([]string{"--authfile=" + s.write("both.json", fmt.Sprintf(
		`{"auths": {%q: {"auth": "Y2k6b2xk"}}, "credsStore": "test"}`, host))}, args...)...), 1,
		"authentication required")
}

func respondWith(status int) registry.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", "0")
		http.Error(w, "come back later", status)
		return true
	}
}

// dropConnection drops the connection after part of the request's body.
func dropConnection(_ http.ResponseWriter, r *http.Request) bool {
	_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength/2)
	panic(http.ErrAbortHandler)
}

func isLargeUpload(r *http.Request) bool {
	return r.Method == http.MethodPatch && r.ContentLength > 1<<20
}

func TestNetworkErrors(t *testing.T) {
	s, host := onRegistry(t)
	want := s.publish(plainHTTP, "oci:expected")
	for name, inject := range map[string]registry.Interceptor{
		"429": respondWith(http.StatusTooManyRequests),
		"503": respondWith(http.StatusServiceUnavailable),
		"cut": dropConnection,
	} {
		t.Run(name+" every time", func(t *testing.T) {
			wantTagUnchanged := guardTag(t, host+"/lasting"+name+":1")
			p := startProxy(t, host, func(w http.ResponseWriter, r *http.Request) bool {
				return isLargeUpload(r) && inject(w, r)
			})
			stderr := fails(t, s.command(plainHTTP, "--retry=1", p.Host+"/lasting"+name+":1"), 1, "Trying again",
				"layer: ", "attempts: 2")
			if strings.Contains(stderr, "_state=") {
				t.Errorf("the upload's state token was printed:\n%s", stderr)
			}
			wantTagUnchanged()
		})
		t.Run(name+" once", func(t *testing.T) {
			// Each kind of request fails once, the first contact and the last among them.
			var failed sync.Map
			p := startProxy(t, host, func(w http.ResponseWriter, r *http.Request) bool {
				kind := fmt.Sprint(r.Method, strings.Contains(r.URL.Path, "/manifests/"),
					strings.Contains(r.URL.Path, "/blobs/"), isLargeUpload(r))
				_, again := failed.LoadOrStore(kind, true)
				return !again && inject(w, r)
			})
			s := newSite(t, p.Host+"/os:1")
			// One blob may meet every fault.
			if got := s.publish(plainHTTP, "--retry=10", p.Host+"/passing"+name+":1"); got != want ||
				testenv.Value(crane.Digest(host+"/passing"+name+":1")) != want {
				t.Errorf("the digest is %s, want %s", got, want)
			}
		})
	}
}

func TestInterrupt(t *testing.T) {
	s, host := onRegistry(t)
	wantTagUnchanged := guardTag(t, host+"/site:1")
	uploading, interrupted := make(chan struct{}, 4), make(chan struct{})
	p := startProxy(t, host, func(_ http.ResponseWriter, r *http.Request) bool {
		if isLargeUpload(r) {
			uploading <- struct{}{}
			<-interrupted
		}
		return false
	})
	defer close(interrupted)
	temporary := t.TempDir()
	s.env = append(s.env, "TMPDIR="+temporary)

	var stderr bytes.Buffer
	cmd := s.command(plainHTTP, "--digestfile=digest", p.Host+"/site:1")
	cmd.Stderr = &stderr
	testenv.Must(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-uploading:
		testenv.Must(t, cmd.Process.Signal(os.Interrupt))
	case err := <-ended:
		t.Fatalf("publish ended early: %v\n%s", err, &stderr)
	}
	if err := <-ended; cmd.ProcessState.ExitCode() != 1 ||
		!strings.HasSuffix(stderr.String(), "netlayer: interrupted\n") {
		t.Errorf("publish ended with %v\n%s", err, &stderr)
	}
	if left := append(testenv.Value(os.ReadDir(temporary)), testenv.Value(os.ReadDir(s.dir))...); len(left) != 1 {
		t.Errorf("found %v, want only the spec", left)
	}
	wantTagUnchanged()
	s.publish(plainHTTP, host+"/site:1")
}

func TestRegistryWithAFullDisk(t *testing.T) {
	t.Parallel()
	host := startDockerRegistry(t, "", "4m")
	s := newSite(t, registry.Push(t, host+"/os:1", registry.BaseImage(runtime.GOARCH)))
	wantTagUnchanged := guardTag(t, host+"/site:1")
	fails(t, s.command(plainHTTP, "--retry=1", host+"/site:1"), 1, "publish "+host+"/site:1", "attempts: 2")
	wantTagUnchanged()
}

func TestFullDisk(t *testing.T) {
	s, _ := onRegistry(t)
	old := registry.BaseImage("s390x")
	testenv.Must(t, crane.SaveOCI(old, filepath.Join(s.dir, "before/layout")))
	s.write("before/site.tar", "the old archive")
	disk := t.TempDir()
	// The small disk ends with the command, so it is filled before and copied after.
	const around = `disk=$1; shift; cp -r before/. "$disk"; "$@" || status=$?; rm -rf after; cp -r "$disk" after; ` +
		`exit "${status:-0}"`
	for _, destination := range []string{"oci:" + disk + "/layout", "oci-archive:" + disk + "/site.tar"} {
		cmd := testenv.Wrap(s.command(plainHTTP, destination), "sh", "-ec", around, "sh", disk)
		fails(t, testenv.OnSmallDisk(t, disk, "4m", cmd), 1, "no space left on device")

		index := testenv.Value(layout.ImageIndexFromPath(filepath.Join(s.dir, "after/layout")))
		testenv.Must(t, validate.Image(testenv.Value(index.Image(testenv.Value(old.Digest())))))
		left := testenv.Value(filepath.Glob(filepath.Join(s.dir, "after/*")))
		if archive := testenv.ReadFile(t, filepath.Join(s.dir, "after/site.tar")); archive != "the old archive" ||
			len(left) != 2 {
			t.Errorf("%s: the disk holds %v, and the archive %d bytes", destination, left, len(archive))
		}
	}

	// A full cache costs only time, unless there is no other space either.
	want, cache := s.publish(plainHTTP, "oci:expected"), s.useOwnCache()
	testenv.Must(t, os.Mkdir(cache, 0o755))
	if got := s.digestFrom(testenv.OnSmallDisk(t, cache, "64k", s.command(plainHTTP, "oci:site"))); got != want {
		t.Errorf("with a full cache the digest is %s, want %s", got, want)
	}
	s.env = append(s.env, "TMPDIR="+cache)
	fails(t, testenv.OnSmallDisk(t, cache, "64k", s.command(plainHTTP, "oci:site")), 1, "compress the multus layer",
		"no space left on device")
}

func TestCorruptedCache(t *testing.T) {
	s, host := onRegistry(t)
	cache := s.useOwnCache()
	want := s.publish(plainHTTP, host+"/first:1")
	layers := testenv.Value(filepath.Glob(filepath.Join(cache, "*.tar.gz")))
	if len(layers) != 3 {
		t.Fatalf("the cache holds %v, want the three large layers", layers)
	}
	flipped := []byte(testenv.ReadFile(t, layers[0]))
	flipped[len(flipped)/2] ^= 1
	testenv.WriteFile(t, layers[0], string(flipped))
	testenv.Must(t, os.Truncate(strings.TrimSuffix(layers[1], ".tar.gz"), 100))

	// The registry checks each blob that it is sent against its digest.
	if got := s.publish(plainHTTP, host+"/second:1"); got != want {
		t.Errorf("the digest is %s, want %s", got, want)
	}
}
