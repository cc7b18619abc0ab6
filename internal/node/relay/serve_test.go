package relay

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestServesOnlyThePodsOwnCalls(t *testing.T) {
	dir := t.TempDir()
	noTimeout := func(ctx context.Context, requests func(context.Context) error) error { return requests(ctx) }
	r, err := New(t.Context(), Options{
		API:         kube.New(filepath.Join(dir, "absent")),
		WithTimeout: noTimeout,
		Pod:         host.Pod{Namespace: "default", Name: "web"},
	})
	if err != nil {
		t.Fatal(err)
	}
	kubeconfig, stop, err := r.Serve(dir)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(kubeconfig); err != nil || info.Mode() != 0o600 {
		t.Errorf("the kubeconfig: %v, %v", info, err)
	}
	server := regexp.MustCompile(`http://127\.0\.0\.1:[^"]+`).FindString(testenv.ReadFile(t, kubeconfig))
	withoutSecret := server[:strings.LastIndex(server, "/")]
	for url, want := range map[string]int{
		server + kube.PodPath("default", "web"):        http.StatusOK,
		server + kube.PodPath("default", "other"):      http.StatusNotFound,
		server + kube.Nodes:                            http.StatusNotFound,
		withoutSecret + kube.PodPath("default", "web"): http.StatusNotFound,
	} {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s: %s %s", url, response.Status, body)
		}
	}
	stop()
	if _, err := os.Stat(kubeconfig); err == nil {
		t.Error("the kubeconfig is left")
	}
}
