package publish

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

// temporaryFiles lists what in dir is no part of a finished layout or archive: all of it, or only files with content.
func temporaryFiles(dir string, withEmpty bool) (found []string) {
	finished := regexp.MustCompile(
		`^(|/tmp|/site\.tar|/layout(/index\.json|/oci-layout|/blobs(/sha256(/[0-9a-f]{64})?)?)?)$`)
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !finished.MatchString(strings.TrimPrefix(path, dir)) &&
			(withEmpty || info.Mode().IsRegular() && info.Size() > 0) {
			found = append(found, path)
		}
		return nil // A running netlayer may have just removed it.
	})
	return found
}

func TestNoTemporaryFileOutlivesASignal(t *testing.T) {
	s, host := onRegistry(t)
	// With a handler here, netlayer does not inherit a nohup that the tests run under.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	var holding, held atomic.Bool
	baseLayer := layersOf(s.base)[0].Digest.Hex
	p := startProxy(t, host, func(w http.ResponseWriter, r *http.Request) bool {
		if !holding.Load() || !strings.HasSuffix(r.URL.Path, baseLayer) {
			return false
		}
		if r.Method == http.MethodGet {
			_, _ = w.Write([]byte{0x1f})
			w.(http.Flusher).Flush()
		}
		held.Store(true)
		<-r.Context().Done()
		return true
	})
	s.publish(plainHTTP, "oci-archive:base.tar")
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		for _, route := range [][2]string{
			{p.Host + "/os:1", "oci:DIR/layout"},
			{p.Host + "/os:1", "oci-archive:DIR/site.tar"},
			{"oci-archive:base.tar", p.Host + "/site:1"},
		} {
			dir := t.TempDir()
			testenv.Must(t, os.Mkdir(dir+"/tmp", 0o755))
			destination := strings.Replace(route[1], "DIR", dir, 1)
			s.base, s.env = route[0], append(s.env, "TMPDIR="+dir+"/tmp")
			s.editNetwork(10)
			holding.Store(true)
			held.Store(false)
			cmd := s.command(plainHTTP, destination)
			testenv.Must(t, cmd.Start())
			notReady := testenv.Poll(time.Minute, 10*time.Millisecond, func() error {
				if !held.Load() || len(temporaryFiles(dir, false)) == 0 {
					return errors.New("it has no temporary file yet")
				}
				return nil
			})
			testenv.Must(t, cmd.Process.Signal(sig))
			if err := cmd.Wait(); err == nil || notReady != nil {
				t.Fatalf("%s was not caught with a temporary file (%v), and ended with %v", cmd, notReady, err)
			}
			if holding.Store(false); sig == syscall.SIGKILL {
				s.publish(plainHTTP, destination)
			}
			if left := temporaryFiles(dir, true); len(left) > 0 {
				t.Errorf("%s to %s, %s: found %v", route[0], destination, sig, left)
			}
		}
	}
}

func TestColonInEveryPath(t *testing.T) {
	s, host := onRegistry(t)
	want, key := s.publish(plainHTTP, "oci:expected"), newKey(t)
	job := filepath.Join(s.dir, "job:7")
	testenv.Must(t, os.Rename(key, job))
	testenv.Must(t, os.Rename(filepath.Dir(s.useOwnCache()), job+"/cache"))
	testenv.Must(t, crane.SaveOCI(registry.BaseImage(runtime.GOARCH), job+"/base"))
	s.env = append(s.env, "NETLAYER_CACHE="+job+"/cache", "TMPDIR="+job, "COSIGN_PASSWORD="+passphrase)
	spec := s.write("job:7/netlayer.toml", specText("factory", "oci:base", 10))

	for _, args := range [][]string{
		{"--sign-by-sigstore-private-key=" + job + "/cosign.key", "--digestfile=" + job + "/digest", host + "/site:1"},
		{"oci:job:7/layout:1"},
		{"oci-archive:" + job + "/site.tar"},
	} {
		if got := s.publish(append([]string{plainHTTP, "-f", spec}, args...)...); got != want {
			t.Errorf("%v gave %s, want %s", args, got, want)
		}
	}
	// From within, no name shows the colon.
	s.dir = job
	for i, base := range []string{"oci:layout:1", "oci-archive:site.tar"} {
		s.base = base
		s.editNetwork(10)
		if got := s.publish(fmt.Sprint("oci:again:", i)); got != want {
			t.Errorf("on %s the digest is %s, want %s", base, got, want)
		}
	}
}
