// Package kube is the little of a Kubernetes client that a device needs.
// client-go alone is larger than netlayer-node may be.
package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// FieldManager is the name under which the API server records our writes.
const FieldManager = "netlayer"

const requestTimeout = 30 * time.Second

// Client calls the API server that a kubeconfig names. It reads the kubeconfig
// for each request, so the file may come late and its certificates may rotate.
//
// Objects are anything that encoding/json takes. A nil result is discarded.
type Client struct {
	Kubeconfig string
	// Multiplex lets concurrent requests share one TLS handshake. It is for a short-lived client, as HTTP/2 would
	// keep a dead connection after a request has timed out.
	Multiplex bool
	// As, if set, is the user whom the requests impersonate.
	As string

	mutex     sync.Mutex
	reader    credentialReader
	current   credentials
	transport *http.Transport
}

// New returns a client for the kubeconfig at path, which need not exist yet.
func New(path string) *Client { return &Client{Kubeconfig: path} }

// StatusError is a refusal by the API server.
type StatusError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *StatusError) Error() string { return e.Message }

// Code is the HTTP status with which the API server refused, or 0 for any other error.
func Code(err error) int {
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		return refusal.Code
	}
	return 0
}

// IsNotFound reports whether the API server said that there is no such object.
func IsNotFound(err error) bool { return Code(err) == http.StatusNotFound }

// Get reads the object at path.
func (c *Client) Get(ctx context.Context, path string, result any) error {
	return c.do(ctx, http.MethodGet, path, "", nil, result)
}

// Create adds an object to the collection at path.
func (c *Client) Create(ctx context.Context, path string, object, result any) error {
	return c.do(ctx, http.MethodPost, path, "application/json", object, result)
}

// Apply creates or updates the object at path by a server-side apply that wins conflicts.
func (c *Client) Apply(ctx context.Context, path string, object, result any) error {
	return c.do(ctx, http.MethodPatch, path+"?force=true&fieldManager="+FieldManager, "application/apply-patch+yaml",
		object, result)
}

// Put replaces the object at path. The API server makes a few kinds, such as a Lease, if there is none.
func (c *Client) Put(ctx context.Context, path string, object, result any) error {
	return c.do(ctx, http.MethodPut, path, "application/json", object, result)
}

// Patch changes the object at path by a JSON merge patch.
func (c *Client) Patch(ctx context.Context, path string, patch, result any) error {
	return c.do(ctx, http.MethodPatch, path, "application/merge-patch+json", patch, result)
}

// Delete removes the object at path, if there is one. Given a resourceVersion,
// it refuses with a conflict to remove an object that has changed since.
func (c *Client) Delete(ctx context.Context, path, resourceVersion string) error {
	var options struct {
		Preconditions struct {
			ResourceVersion string `json:"resourceVersion,omitempty"`
		} `json:"preconditions,omitzero"`
	}
	options.Preconditions.ResourceVersion = resourceVersion
	if err := c.do(ctx, http.MethodDelete, path, "application/json", options, nil); !IsNotFound(err) {
		return err
	}
	return nil
}

// Ready returns nil once the API server serves requests.
func (c *Client) Ready(ctx context.Context) error { return c.Get(ctx, "/readyz", nil) }

// Close drops idle connections.
func (c *Client) Close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}

func (c *Client) do(ctx context.Context, method, path, contentType string, object, result any) error {
	var body []byte
	var err error
	if object != nil {
		if body, err = json.Marshal(object); err != nil {
			return err
		}
	}
	if body, err = c.Send(ctx, method, path, contentType, body); err != nil || result == nil {
		return err
	}
	if err := json.Unmarshal(body, result); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

// Send makes a request with a body of any type, and returns the answer as JSON.
func (c *Client) Send(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	return c.send(ctx, method, path, contentType, jsonType, body)
}

// Forward is Send on behalf of client-go, whose first pod in JSON costs it milliseconds. The answer may be protobuf.
func (c *Client) Forward(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	return c.send(ctx, method, path, contentType, protobufType+","+jsonType, body)
}

func (c *Client) send(ctx context.Context, method, path, contentType, accept string, body []byte) ([]byte, error) {
	creds, transport, err := c.connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, creds.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("User-Agent", FieldManager)
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	if creds.token != "" {
		request.Header.Set("Authorization", "Bearer "+creds.token)
	}
	if c.As != "" {
		request.Header.Set("Impersonate-User", c.As)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reach the API server at %s: %w", creds.server, err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := StatusError{Code: response.StatusCode, Message: messageOf(body)}
		if refusal.Message == "" {
			refusal.Message = fmt.Sprintf("%s %s: %s", method, path, response.Status)
		}
		return nil, &refusal
	}
	return body, nil
}

// connect returns the kubeconfig's present credentials, and a transport that uses them.
func (c *Client) connect() (credentials, *http.Transport, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	creds, err := c.reader.read(c.Kubeconfig)
	if err != nil {
		return creds, nil, err
	}
	if creds != c.current {
		config, err := creds.tlsConfig()
		if err != nil {
			return creds, nil, fmt.Errorf("read %s: %w", c.Kubeconfig, err)
		}
		if c.transport != nil {
			c.transport.CloseIdleConnections()
		}
		c.current, c.transport = creds, &http.Transport{
			TLSClientConfig: config, IdleConnTimeout: time.Minute, ForceAttemptHTTP2: c.Multiplex,
		}
	}
	return creds, c.transport, nil
}
