package kube_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

func TestClient(t *testing.T) {
	c := cluster.Start(t)

	t.Run("follows a kubeconfig that comes late and then changes", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		client := c.Client(t, path)
		if _, err := client.NodeName(t.Context()); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("with no kubeconfig: %v", err)
		}
		for _, node := range []string{"first", "second"} {
			testenv.WriteFile(t, path, testenv.ReadFile(t, c.AddNode(t, node)))
			if name, err := client.NodeName(t.Context()); name != node {
				t.Fatalf("got %q, %v; want %s", name, err, node)
			}
		}
	})

	t.Run("exports credentials that need no other file", func(t *testing.T) {
		original := c.AddNode(t, "exported")
		absolute := filepath.Join(filepath.Dir(filepath.Dir(original)), "exported.pem")
		testenv.WriteFile(t, original, strings.ReplaceAll(testenv.ReadFile(t, original), absolute, "../exported.pem"))
		client := c.Client(t, original)
		client.As = "someone"
		text := string(testenv.Value(client.Export("pools")))
		testenv.WantText(t, text, "as: someone", "namespace: pools")
		testenv.Must(t, os.Remove(absolute))
		exported := c.Client(t, filepath.Join(testenv.WriteFiles(t, map[string]string{"config": text}), "config"))
		if name, err := exported.NodeName(t.Context()); name != "exported" {
			t.Errorf("got %q, %v", name, err)
		}
	})

	t.Run("a node reads only its own pods", func(t *testing.T) {
		pod := c.CreatePod(t, "shop", "till", map[string]string{"a": "b"})
		if pod.Metadata.UID == "" || pod.Metadata.Annotations["a"] != "b" {
			t.Errorf("got %+v", pod)
		}
		err := c.Client(t, c.AddNode(t, "stranger")).Get(t.Context(), kube.PodPath("shop", "till"), nil)
		if kube.Code(err) != http.StatusForbidden {
			t.Errorf("another node: %v", err)
		}
		c.DeletePod(t, "shop", "till")
		if err := c.Admin.Get(t.Context(), kube.PodPath("shop", "till"), nil); !kube.IsNotFound(err) {
			t.Errorf("after deletion: %v", err)
		}
	})

	t.Run("logs in with a token", func(t *testing.T) {
		const accounts = kube.Namespaces + "/default/serviceaccounts"
		testenv.Must(t, c.Admin.Create(t.Context(), accounts, json.RawMessage(`{"metadata":{"name":"robot"}}`), nil))
		var request struct{ Status struct{ Token string } }
		testenv.Must(t, c.Admin.Create(t.Context(), accounts+"/robot/token", json.RawMessage(`{}`), &request))
		_, err := c.Client(t, c.TokenKubeconfig(t, request.Status.Token)).NodeName(t.Context())
		if err == nil || !strings.Contains(err.Error(), "system:serviceaccount:default:robot, not of a node") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("lists past one page, and deletes only what it saw", func(t *testing.T) {
		const maps, count = kube.Namespaces + "/default/configmaps", 201
		for i := range count {
			object := json.RawMessage(fmt.Sprintf(`{"metadata":{"name":"m%d","labels":{"paged":"yes"}}}`, i))
			testenv.Must(t, c.Admin.Create(t.Context(), maps, object, nil))
		}
		all, err := kube.List[kube.Object](t.Context(), c.Admin, maps, url.Values{"labelSelector": {"paged=yes"}})
		if len(all) != count {
			t.Fatalf("got %d objects, %v", len(all), err)
		}
		seen := all[0].Metadata
		testenv.Must(t, c.Admin.Patch(t.Context(), maps+"/"+seen.Name, json.RawMessage(`{"data":{"a":"b"}}`), nil))
		if err := c.Admin.Delete(t.Context(), maps+"/"+seen.Name,
			seen.ResourceVersion); kube.Code(err) != http.StatusConflict {
			t.Errorf("deleting a changed object: %v", err)
		}
	})

	t.Run("gives up on a frozen or stopped server", func(t *testing.T) {
		c.Freeze(t)
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if err := c.Admin.Ready(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("frozen: %v", err)
		}
		c.Thaw(t)
		c.Stop()
		if err := c.Admin.Ready(t.Context()); err == nil || kube.Code(err) != 0 {
			t.Errorf("stopped: %v", err)
		}
	})
}

func TestBadKubeconfig(t *testing.T) {
	const head = "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n" +
		"clusters: [{name: k, cluster: {server: 'https://api.example.com'}}]\n"
	for content, want := range map[string]string{
		"":         "names no server",
		"users: [": "yaml:",
		head + "users: [{name: u, user: {exec: {command: login}}}]":        "neither a client certificate nor a token",
		head + "users: [{name: u, user: {client-certificate: gone.pem}}]":  "/gone.pem: no such file",
		head + "users: [{name: u, user: {client-certificate-data: '!'}}]":  "base64",
		head + "users: [{name: u, user: {client-certificate-data: aGk=}}]": "PEM",
	} {
		path := filepath.Join(testenv.WriteFiles(t, map[string]string{"kubeconfig": content}), "kubeconfig")
		if err := kube.New(path).Ready(t.Context()); err == nil || !strings.Contains(err.Error(), want) ||
			!strings.Contains(err.Error(), path) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
