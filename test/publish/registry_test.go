package publish

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

// startRegistry runs docker-registry with more configuration, and returns its
// address. If room is not empty, that is the size of its disk.
func startRegistry(tb testing.TB, more, room string) string {
	tb.Helper()
	testenv.Tools(tb, "docker-registry", "setpriv")
	dir, storage := tb.TempDir(), tb.TempDir()
	config, logPath := filepath.Join(dir, "config.yaml"), filepath.Join(dir, "log")
	testenv.WriteFile(tb, config, fmt.Sprintf(`version: 0.1
log: {accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}}
http: {addr: "127.0.0.1:0", relativeurls: true}
%s`, storage, more))
	output := testenv.Value(os.Create(logPath))
	defer output.Close()

	cmd := exec.Command("setpriv", "--pdeathsig", "KILL", "docker-registry", "serve", config)
	if room != "" {
		cmd = onSmallDisk(tb, storage, room, cmd)
	}
	cmd.Stdout, cmd.Stderr = output, output
	testenv.Must(tb, cmd.Start())
	tb.Cleanup(func() {
		_ = cmd.Process.Kill() // It only ever ends so.
		_ = cmd.Wait()
	})
	listening := regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)"`)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if match := listening.FindStringSubmatch(testenv.ReadFile(tb, logPath)); match != nil {
			return match[1]
		}
	}
	tb.Fatalf("the registry did not start:\n%s", testenv.ReadFile(tb, logPath))
	return ""
}

// onSmallDisk gives a command a mount namespace in which dir has only so much room.
func onSmallDisk(tb testing.TB, dir, room string, cmd *exec.Cmd) *exec.Cmd {
	tb.Helper()
	testenv.Root(tb)
	testenv.Tools(tb, "unshare", "mount")
	return wrap(cmd, "unshare", "--mount", "sh", "-ec", `mount -t tmpfs -o size="$1" none "$2"; shift 2; exec "$@"`, "sh", room, dir)
}

// wrap has another program run cmd.
func wrap(cmd *exec.Cmd, name string, args ...string) *exec.Cmd {
	wrapped := exec.Command(name, append(args, cmd.Args...)...)
	wrapped.Dir, wrapped.Env = cmd.Dir, cmd.Env
	return wrapped
}

// fault may answer a request in the registry's place.
type fault func(http.ResponseWriter, *http.Request) (answered bool)

// proxy stands before a registry, to watch it, to add TLS or to break it.
type proxy struct {
	host string
	// certDir holds the certificate, if there is one.
	certDir string

	mu       sync.Mutex
	requests []string
}

func startProxy(tb testing.TB, registry string, secure bool, inject fault) *proxy {
	tb.Helper()
	p, quiet := &proxy{}, log.New(io.Discard, "", 0)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})
	forward.ErrorLog = quiet
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r.Method+" "+r.URL.RequestURI())
		p.mu.Unlock()
		if inject == nil || !inject(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = quiet
	if secure {
		server.StartTLS()
		certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		p.certDir = testenv.WriteFiles(tb, map[string]string{"ca.crt": string(certificate)})
	} else {
		server.Start()
	}
	tb.Cleanup(server.Close)
	p.host = server.Listener.Addr().String()
	return p
}

// take returns the requests since the last call, as "METHOD URI".
func (p *proxy) take() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

func count(requests []string, pattern string) (n int) {
	for _, request := range requests {
		if regexp.MustCompile(pattern).MatchString(request) {
			n++
		}
	}
	return n
}
