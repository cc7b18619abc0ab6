package assets

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// blockedRun is a netlayer whose go waits for a module.
type blockedRun struct {
	*exec.Cmd
	stderr strings.Builder
	ended  chan error
	// requestDone closes when go has gone, or has been refused the module.
	requestDone chan struct{}
	refuse      func()
}

func blockedSite(t *testing.T) *site {
	s := newSite(t, "[assets.widget]\nmodule = \"example.com/widget@v1.0.0\"")
	s.env = append(s.env, "NETLAYER_CACHE="+s.path("cache"), "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=")
	return s
}

// start keeps cmd from inheriting a nohup that the tests run under, by having a handler here.
func (s *site) start(cmd *exec.Cmd) {
	s.t.Helper()
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)
	testenv.Must(s.t, cmd.Start())
}

func (s *site) startBlocked(cmd *exec.Cmd) *blockedRun {
	s.t.Helper()
	asked, refused := make(chan struct{}), make(chan struct{})
	run := &blockedRun{
		Cmd:         cmd,
		ended:       make(chan error, 1),
		requestDone: make(chan struct{}),
		refuse:      sync.OnceFunc(func() { close(refused) }),
	}
	ask, finishRequest := sync.OnceFunc(func() { close(asked) }), sync.OnceFunc(func() { close(run.requestDone) })
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ask()
		select {
		case <-r.Context().Done():
		case <-refused:
			http.NotFound(w, r)
		}
		finishRequest()
	}))
	s.t.Cleanup(proxy.Close)
	s.t.Cleanup(run.refuse)

	cmd.Stderr, cmd.Env = &run.stderr,
		append(cmd.Env, "GOPROXY="+proxy.URL, "GOMODCACHE="+filepath.Join(s.dir, "modules"))
	s.start(cmd)
	go func() { run.ended <- cmd.Wait() }()
	select {
	case <-asked:
	case err := <-run.ended:
		s.t.Fatalf("it ended early: %v\n%s", err, &run.stderr)
	}
	return run
}

func TestASignalEndsARunCleanly(t *testing.T) {
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		s := blockedSite(t)
		s.write("assets.tar.gz", "old")
		run := s.startBlocked(s.command("bundle", "-o", "assets.tar.gz"))
		testenv.Must(t, run.Process.Signal(sig))
		if err := <-run.ended; err == nil || !strings.Contains(run.stderr.String(), "interrupted") {
			t.Fatalf("%s: got %v\n%s", sig, err, &run.stderr)
		}
		<-run.requestDone
		s.wantContent("assets.tar.gz", "old")
		s.wantAbsent("cache/assets/tmp/*")
		s.wantAbsent(".*")
	}
}

func TestNohupSurvivesSIGHUP(t *testing.T) {
	testenv.Tools(t, "nohup")
	s := blockedSite(t)
	run := s.startBlocked(testenv.Wrap(s.commandLine(build), "nohup"))
	testenv.Must(t, run.Process.Signal(syscall.SIGHUP))
	run.refuse()
	<-run.ended
	testenv.WantText(t, run.stderr.String(), "cannot obtain widget")
}

func TestARemoteKustomizationLeavesNoClone(t *testing.T) {
	testenv.Tools(t, "git")
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		s := newSite(t, "")
		asked, release := make(chan struct{}), make(chan struct{})
		ask := sync.OnceFunc(func() { close(asked) })
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ask()
			<-release
			http.NotFound(w, r)
		}))
		t.Cleanup(server.Close)
		t.Cleanup(func() { close(release) })
		s.write("nads/kustomization.yaml", "resources: ['git::"+server.URL+"/site/nads.git?timeout=600']\n")
		testenv.Must(t, os.Mkdir(s.path("tmp"), 0o755))
		s.env = append(s.env, "TMPDIR="+s.path("tmp"))

		cmd := s.command("check", "--allow-remote", "nads")
		s.start(cmd)
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		select {
		case <-asked:
		case err := <-ended:
			t.Fatalf("it ended early: %v", err)
		}
		if len(testenv.Value(os.ReadDir(s.path("tmp")))) == 0 {
			t.Error("kustomize has no clone in TMPDIR")
		}
		testenv.Must(t, cmd.Process.Signal(sig))
		<-ended
		if sig == syscall.SIGKILL {
			s.write("nads/kustomization.yaml", "resources: [site.yaml]\n")
			s.write("nads/site.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: site}}\n")
			s.succeeds("check --allow-remote nads")
		}
		s.wantAbsent("tmp/*")
	}
}

func TestALaterRunCleansUpAfterAKilledOne(t *testing.T) {
	for _, line := range []string{"bundle -o assets.tar.gz", build + " -o killed"} {
		s := blockedSite(t)
		run := s.startBlocked(s.commandLine(line))
		left := func() int {
			return len(testenv.Value(filepath.Glob(s.path(".*")))) +
				len(testenv.Value(filepath.Glob(s.path("cache/assets/tmp/*"))))
		}
		// This one fails as soon as it has opened the cache and the output's directory.
		const other = build + " -o other --bundle absent"
		s.fails(other, "read the bundle")
		if left() != 2 {
			t.Errorf("%s: a live run has %d of its 2 directories", line, left())
		}
		testenv.Must(t, run.Process.Kill())
		run.refuse()
		<-run.ended
		s.fails(other, "read the bundle")
		if left() != 0 {
			t.Errorf("%s: %d directories of a killed run are left", line, left())
		}
	}
}
