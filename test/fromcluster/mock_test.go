package fromcluster

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

const listedNAD = `{"metadata": {"name": "a", "namespace": "default"}}`

// mock returns the cluster of a kubeconfig.
func mock(t *testing.T, handler http.HandlerFunc, path ...string) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return fmt.Sprintf("insecure-skip-tls-verify: true, server: %q", server.URL+strings.Join(path, ""))
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

// bystander is a server that nothing may ask.
func bystander(t *testing.T) *url.URL {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server was asked for %s", r.URL)
	}))
	t.Cleanup(server.Close)
	return testenv.Value(url.Parse(server.URL))
}

func TestNoClusterIsGuessedAt(t *testing.T) {
	// KUBERNETES_MASTER takes the place of localhost:8080 in client-go.
	other := bystander(t)
	u := newUser(t, "KUBERNETES_MASTER="+other.String(),
		"KUBERNETES_SERVICE_HOST="+other.Hostname(), "KUBERNETES_SERVICE_PORT="+other.Port())
	u.fails(nil, "found no cluster in "+u.home+"/.kube/config", "--kubeconfig")
	u.fails([]string{"--kubeconfig", "absent"}, "absent: no such file")
	u.fails(kubeconfig(t, "", ""), `"shop"`, "has no server")
	u.fails(kubeconfig(t, "[", ""), "cannot read the kubeconfig", "line")
	flags := kubeconfig(t, "server: "+other.String(), "")
	u.fails(append(flags, "--context", "shpo"), `no context "shpo"`, `"shop"`)
	testenv.WriteFile(t, flags[1], strings.TrimPrefix(testenv.ReadFile(t, flags[1]), "current-context: shop"))
	u.fails(flags, "no current context", "one of shop")
}

func TestWrongFlagsAreWrongUsage(t *testing.T) {
	for flags, want := range map[string]string{
		"--from-cluster=false --context=a": "--context needs --from-cluster",
		"--context=":                       "--context is empty",
		"--namespace=":                     "--namespace is empty",
		"-n ../a":                          `named "../a"`,
		"--timeout 0s":                     "above zero",
	} {
		if result := newUser(t).init(strings.Fields(flags)...); result.Status != 2 ||
			!strings.Contains(result.Stderr, want) {
			t.Error(flags, result)
		}
	}
}

func TestABadAnswerGetsACure(t *testing.T) {
	other := bystander(t)
	for want, handler := range map[string]http.HandlerFunc{
		"not that of Kubernetes": answer(200, "<html>"),
		"502 Bad Gateway":        answer(502, "<html>"),
		`\x1b[2J; try again`:     answer(500, `{"message": "\u001b[2J"}`),
		"more than 5000 NADs": answer(200,
			`{"metadata": {"continue": "a"}, "items": [`+strings.Repeat(listedNAD+",", 999)+listedNAD+`]}`),
		"more than 64 MiB": answer(200, strings.Repeat(" ", 65<<20)),
		"302 Found":        http.RedirectHandler(other.String(), http.StatusFound).ServeHTTP,
	} {
		newUser(t).fails(kubeconfig(t, mock(t, handler), "token: a"), want)
	}
}

func TestAServerOrLoginThatFailsGetsACure(t *testing.T) {
	u := newUser(t)
	silent := mock(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	u.fails(append(kubeconfig(t, silent, ""), "--timeout=50ms"), "did not answer in time", "--timeout")
	u.fails(kubeconfig(t, strings.Replace(silent, "true", "false", 1), ""), "cannot trust", "new kubeconfig")
	u.fails(kubeconfig(t, silent, plugin("exit 3")), "cannot log in", "exit code 3")
	// It ends only once netlayer has, and no longer reads what it writes.
	stuck := plugin("exec 2>&-; while echo; do /bin/sleep 0.1; done")
	u.fails(append(kubeconfig(t, silent, stuck), "--timeout=200ms"), "did not answer in time")
}

func TestAPlatformIsToldByItsVersion(t *testing.T) {
	for version, want := range map[string]string{"v1.34.1+k3s1": "k3s", "v1.34.1+rke2r1": "rke2"} {
		u := newUser(t)
		u.succeeds(kubeconfig(t, mock(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet || !strings.HasPrefix(r.URL.Path, "/clusters/1/") {
				t.Errorf("got %s %s", r.Method, r.URL)
			}
			fmt.Fprintf(w, `{"gitVersion": %q, "items": [%s]}`, version, listedNAD)
		}, "/clusters/1"), "")...)
		testenv.WantText(t, u.read("netlayer.toml"), fmt.Sprintf("\nplatform = %q\n", want))
	}
}

func TestAnOIDCProviderLogsIn(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 99999999999}`)) + ".a"
	server := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"items": [%s]}`, listedNAD)
	})
	newUser(t).succeeds(kubeconfig(t, server, fmt.Sprintf(
		"auth-provider: {name: oidc, config: {client-id: a, idp-issuer-url: %q, id-token: %s}}",
		bystander(t),
		token,
	))...)
}
