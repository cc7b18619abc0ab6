package relay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

const kubeconfigFormat = `{"apiVersion":"v1","kind":"Config","current-context":"relay",
"contexts":[{"name":"relay","context":{"cluster":"relay"}}],
"clusters":[{"name":"relay","cluster":{"server":%q}}]}`

// Serve listens on loopback, and writes a kubeconfig for it in dir. Only a reader
// of that file learns the secret with which every path must start.
func (r *Relay) Serve(dir string) (kubeconfig string, stop func(), err error) {
	// On loopback, multipath and keep-alives only cost time.
	plain := net.ListenConfig{KeepAlive: -1}
	plain.SetMultipathTCP(false)
	listener, err := plain.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	secret := "/" + rand.Text()
	kubeconfig = filepath.Join(dir, fmt.Sprint(os.Getpid()))
	if err := host.WriteFile(kubeconfig, fmt.Appendf(nil, kubeconfigFormat, "http://"+listener.Addr().String()+secret),
		0o600); err != nil {
		listener.Close()
		return "", nil, err
	}
	server := &http.Server{
		Handler: http.StripPrefix(secret, http.HandlerFunc(r.handle)), ReadHeaderTimeout: time.Minute,
	}
	go func() { _ = server.Serve(listener) }()
	return kubeconfig, func() {
		server.Close()
		os.Remove(kubeconfig)
	}, nil
}

func (r *Relay) handle(w http.ResponseWriter, request *http.Request) {
	body, err := r.answer(request)
	w.Header().Set("Content-Type", kube.ContentType(body))
	if err != nil {
		code := kube.Code(err)
		if code == 0 {
			code = http.StatusBadGateway
		}
		w.WriteHeader(code)
		body, _ = json.Marshal(struct {
			APIVersion string `json:"apiVersion"`
			Kind       string `json:"kind"`
			Status     string `json:"status"`
			kube.StatusError
		}{"v1", "Status", "Failure", kube.StatusError{Code: code, Message: err.Error()}})
	}
	_, _ = w.Write(body)
}

// answer serves the calls that Multus makes, and nothing else.
func (r *Relay) answer(request *http.Request) ([]byte, error) {
	path := request.URL.EscapedPath()
	switch route := request.Method + " " + path; {
	case route == "GET "+r.podPath(), route == "PUT "+r.podPath()+"/status":
		return r.answerAboutPod(request)
	case route == "POST "+kube.Namespaces+"/"+r.options.Pod.Namespace+"/events":
		if outage, _ := r.Outcome(); outage == "" {
			return r.forward(request)
		}
	case request.Method == http.MethodGet && r.nads[path] != nil:
		return r.nads[path], nil
	case request.Method == http.MethodGet && r.refusals[path] != nil:
		return nil, r.refusals[path]
	}
	return nil, &kube.StatusError{
		Code: http.StatusNotFound, Message: fmt.Sprintf("%q not found", path[strings.LastIndex(path, "/")+1:]),
	}
}

func (r *Relay) answerAboutPod(request *http.Request) ([]byte, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.plan != nil {
		return r.plan.podJSON()
	}
	firstWrite := !r.writing && request.Method == http.MethodPut
	r.writing = r.writing || firstWrite
	if r.writing && r.outage == "" {
		body, err := r.forward(request)
		// The API forbids a copy with stale labels before it sees the conflict, on which Multus would read anew.
		if firstWrite && kube.Code(err) == http.StatusForbidden {
			return nil, &kube.StatusError{Code: http.StatusConflict, Message: err.Error()}
		}
		// Multus would write the status to whichever pod has the name by now.
		if err == nil && request.Method == http.MethodGet && uidOf(body) != uidOf(r.pod) {
			return nil, &kube.StatusError{Code: http.StatusGone, Message: "another pod has taken its name"}
		}
		if err == nil || r.options.RequireAPI || !isOutage(err) {
			return body, err
		}
		// The pod has its networks by now, and goes without only its network-status.
		r.outage = err.Error()
	}
	return r.pod, nil
}

func uidOf(pod []byte) string {
	metadata, _ := kube.MetadataOf(pod) // The API has sent it.
	return metadata.UID
}

func (r *Relay) forward(request *http.Request) ([]byte, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	// That Multus hangs up says nothing about the API.
	var answer []byte
	err = r.options.WithTimeout(context.WithoutCancel(request.Context()), func(ctx context.Context) (err error) {
		answer, err = r.options.API.Forward(ctx, request.Method, request.URL.EscapedPath(),
			request.Header.Get("Content-Type"), body)
		return err
	})
	return answer, err
}
