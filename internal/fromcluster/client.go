package fromcluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth-provider that kubectl still has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/netlayer/netlayer/internal/suggest"
)

// maxBytes bounds all answers together.
const maxBytes = 64 << 20

var (
	errTooLarge = errors.New("too large")
	errNotAPI   = errors.New("the answer is not that of Kubernetes")
)

type client struct {
	context string
	server  *url.URL
	http    *http.Client
	// left is what remains of maxBytes.
	left int64
}

func (c *client) String() string {
	return fmt.Sprintf("the cluster %q at %s", c.context, c.server.Host)
}

// connect reads the kubeconfig. Unlike kubectl it never guesses at localhost:8080, or at the cluster around a CI job.
func connect(options Options) (*client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = options.Kubeconfig, nil, false
	const cure = "name the cluster's kubeconfig with --kubeconfig or KUBECONFIG"
	kubeconfig, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w; %s", err, cure)
	}
	where := strings.Join(rules.GetLoadingPrecedence(), ", ")
	name, names := cmp.Or(options.Context, kubeconfig.CurrentContext), slices.Sorted(maps.Keys(kubeconfig.Contexts))
	switch chosen := kubeconfig.Contexts[name]; {
	case len(names) == 0:
		return nil, fmt.Errorf("found no cluster in %s; %s", where, cure)
	case name == "":
		return nil, fmt.Errorf("there is no current context in %s; give --context one of %s",
			where, strings.Join(names, ", "))
	case chosen == nil:
		return nil, fmt.Errorf(
			"there is no context %q in %s; for --context, %s",
			name,
			where,
			suggest.Cure(name, names),
		)
	case kubeconfig.Clusters[chosen.Cluster] == nil || kubeconfig.Clusters[chosen.Cluster].Server == "":
		return nil, fmt.Errorf("the context %q in %s has no server; add one, or choose another with --context",
			name, where)
	}
	c := &client{context: name, left: maxBytes}
	if err := c.open(clientcmd.NewNonInteractiveClientConfig(
		*kubeconfig, name, &clientcmd.ConfigOverrides{}, rules)); err != nil {
		return nil, fmt.Errorf("cannot use the context %q in %s: %w; correct it, or choose another with --context",
			name, where, err)
	}
	return c, nil
}

func (c *client) open(chosen clientcmd.ClientConfig) error {
	config, err := chosen.ClientConfig()
	if err != nil {
		return err
	}
	config.UserAgent = "netlayer"
	if c.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return err
	}
	transport, err := rest.TransportFor(config)
	// The transport would hand the credentials to wherever a redirect leads.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.http = &http.Client{Transport: transport, CheckRedirect: stay}
	return err
}

type list[T any] struct {
	Metadata struct {
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items []T `json:"items"`
}

// statusError is an answer other than 200.
type statusError struct {
	code    int
	message string
}

func (e *statusError) Error() string { return e.message }

func statusOf(err error) int {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.code
	}
	return 0
}

func get[T any](ctx context.Context, c *client, path string, query url.Values) (result T, err error) {
	target := c.server.JoinPath(path)
	target.RawQuery = query.Encode()
	response, err := c.send(ctx, target)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, c.left+1))
	switch c.left -= int64(len(body)); {
	case err != nil:
		return result, err
	case c.left < 0:
		return result, errTooLarge
	case response.StatusCode != http.StatusOK:
		var status struct{ Message string }
		_ = json.Unmarshal(body, &status) // A proxy's page has no message.
		return result, &statusError{response.StatusCode, cmp.Or(status.Message, response.Status)}
	case json.Unmarshal(body, &result) != nil:
		return result, errNotAPI
	}
	return result, nil
}

// send returns when ctx ends, which a request does not while it waits for a credential plugin.
func (c *client) send(ctx context.Context, target *url.URL) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	type answer struct {
		response *http.Response
		err      error
	}
	answered := make(chan answer, 1)
	go func() {
		response, err := c.http.Do(request) //nolint:bodyclose // The caller closes it, or else the end of ctx.
		answered <- answer{response, err}
	}()
	select {
	case a := <-answered:
		if failed, ok := errors.AsType[*url.Error](a.err); ok {
			return nil, failed.Err
		}
		return a.response, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// explain gives a failed request its cure.
func (c *client) explain(ctx context.Context, err error) error {
	const logIn = "log in again, or get a new kubeconfig"
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%s did not answer in time; check the network and your login, or raise --timeout", c)
	case errors.Is(err, errTooLarge):
		return fmt.Errorf("%s sent more than %d MiB, which is the limit; read a part with --namespace",
			c, maxBytes>>20)
	case statusOf(err) == http.StatusUnauthorized:
		return fmt.Errorf("%s refused your credentials; %s", c, logIn)
	case isUntrusted:
		return fmt.Errorf("cannot trust %s: %w; get a new kubeconfig, made for that address", c, err)
	case isNetwork:
		return fmt.Errorf("cannot reach %s: %w; check that it runs, and the kubeconfig's server and proxy", c, err)
	case strings.HasPrefix(err.Error(), "getting credentials: "):
		return fmt.Errorf("cannot log in to %s; mend the kubeconfig's credential plugin, or %s: %w", c, logIn, err)
	}
	return fmt.Errorf("cannot read %s: %w; try again, and check the kubeconfig's server", c, err)
}
