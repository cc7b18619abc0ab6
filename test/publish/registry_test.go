package publish

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

// startDockerRegistry runs docker-registry with more configuration, and returns its
// address. An empty diskSize means no limit.
func startDockerRegistry(tb testing.TB, more, diskSize string) string {
	tb.Helper()
	testenv.Tools(tb, "docker-registry")
	config, storage := filepath.Join(tb.TempDir(), "config.yaml"), tb.TempDir()
	testenv.WriteFile(tb, config, fmt.Sprintf(`version: 0.1
log: {accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}}
http: {addr: "127.0.0.1:0", relativeurls: true}
%s`, storage, more))
	cmd := exec.Command("docker-registry", "serve", config)
	if diskSize != "" {
		cmd = testenv.OnSmallDisk(tb, storage, diskSize, cmd)
	}
	server, listening := testenv.StartDaemon(tb, cmd), regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)"`)
	testenv.WaitUntil(tb, "the registry listens", func() bool {
		server.WantRunning(tb)
		return listening.MatchString(server.Log())
	})
	return listening.FindStringSubmatch(server.Log())[1]
}

// startProxy puts a plain HTTP proxy, whose interceptor may be nil, in front of a registry.
func startProxy(tb testing.TB, host string, intercept registry.Interceptor) *registry.Server {
	tb.Helper()
	proxy := registry.StartProxy(tb, host, false)
	proxy.Intercept(intercept)
	return proxy
}

func count(requests []string, pattern string) (n int) {
	for _, request := range requests {
		if regexp.MustCompile(pattern).MatchString(request) {
			n++
		}
	}
	return n
}
