// Package registry gives tests an in-process container registry and base images to put in it.
// It is apart from testenv because it imports go-containerregistry.
package registry

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/netlayer/netlayer/internal/testenv"
)

// Interceptor may answer a request in the registry's place.
type Interceptor func(http.ResponseWriter, *http.Request) (answered bool)

// Server is a registry on loopback that records its requests. It stops with the test.
type Server struct {
	// Host is its address and port.
	Host string
	// CertDir holds ca.crt, if it serves TLS.
	CertDir string
	// Backend answers what no Interceptor does.
	Backend http.Handler

	server    *httptest.Server
	mu        sync.Mutex
	intercept Interceptor
	requests  []string
}

var quiet = log.New(io.Discard, "", 0)

// Start serves an empty registry from memory, over plain HTTP.
func Start(tb testing.TB) *Server {
	tb.Helper()
	return serve(tb, registry.New(registry.Logger(quiet)), false)
}

// StartProxy stands in front of the plain HTTP registry at host, to watch it, to add TLS or to break it.
func StartProxy(tb testing.TB, host string, useTLS bool) *Server {
	tb.Helper()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	proxy.ErrorLog = quiet
	return serve(tb, proxy, useTLS)
}

func serve(tb testing.TB, backend http.Handler, useTLS bool) *Server {
	tb.Helper()
	s := &Server{Backend: backend}
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(s.handle))
	s.server.Config.ErrorLog = quiet
	if useTLS {
		s.server.StartTLS()
		certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw})
		s.CertDir = testenv.WriteFiles(tb, map[string]string{"ca.crt": string(certificate)})
	} else {
		s.server.Start()
	}
	tb.Cleanup(s.Stop)
	s.Host = s.server.Listener.Addr().String()
	return s
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Method+" "+r.URL.RequestURI())
	intercept := s.intercept
	s.mu.Unlock()
	if intercept == nil || !intercept(w, r) {
		s.Backend.ServeHTTP(w, r)
	}
}

// Stop makes the registry refuse connections.
func (s *Server) Stop() { s.server.Close() }

// Intercept replaces the Interceptor. Nil removes it.
func (s *Server) Intercept(intercept Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// TakeRequests returns the requests since the last call, as "METHOD URI".
func (s *Server) TakeRequests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// RegistriesConf is the text of a registries.conf that allows plain HTTP to this registry.
func (s *Server) RegistriesConf() string {
	return fmt.Sprintf("[[registry]]\nlocation = %q\ninsecure = true\n", s.Host)
}
