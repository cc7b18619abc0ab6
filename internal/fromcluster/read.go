// Package fromcluster reads the NADs of a live cluster, and writes them as a spec.
package fromcluster

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
)

// MaxNADs is how many NADs are read.
const MaxNADs = 5000

const (
	pageSize = 250
	nadGroup = "/apis/" + device.NADAPIVersion
)

// Options say which cluster to read, and how much of it.
type Options struct {
	// Kubeconfig and Context are kubectl's flags of those names.
	Kubeconfig, Context string
	// Namespaces are those to read. None means all.
	Namespaces []string
	// Timeout is for the whole reading, a login included.
	Timeout time.Duration
}

// Cluster is what was read.
type Cluster struct {
	Context string
	// NADs are sorted by namespace and name.
	NADs []NAD
	// Platform is nil, and Runtime empty, if the cluster did not show it.
	Platform *platform.Platform
	Runtime  platform.Runtime
}

// NAD is a NetworkAttachmentDefinition as the API server lists it.
type NAD struct {
	Metadata Metadata       `json:"metadata"`
	Spec     device.NADSpec `json:"spec"`
}

// Metadata is what a user wrote, and what tells whose an object is.
type Metadata struct {
	device.Metadata
	UID               string  `json:"uid"`
	DeletionTimestamp string  `json:"deletionTimestamp,omitempty"`
	OwnerReferences   []Owner `json:"ownerReferences,omitempty"`
}

// Owner is the object that another was made for.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (n NAD) id() string { return n.Metadata.Namespace + "/" + n.Metadata.Name }

// Read asks the cluster that kubectl would ask. It sends only GETs, and fails if there is no NAD.
func Read(ctx context.Context, options Options) (*Cluster, error) {
	c, err := connect(options)
	if err != nil {
		return nil, err
	}
	defer c.http.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()

	cluster := &Cluster{Context: c.context}
	namespaces := slices.Compact(slices.Sorted(slices.Values(options.Namespaces)))
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		before := len(cluster.NADs)
		if cluster.NADs, err = c.appendNADs(ctx, cluster.NADs, namespace); err != nil {
			return nil, c.explainList(ctx, err, namespace)
		}
		switch {
		case len(cluster.NADs) > MaxNADs:
			return nil, fmt.Errorf("%s has more than %d NADs, which is the limit; read a part with --namespace",
				c, MaxNADs)
		case len(cluster.NADs) > before:
		case namespace == "":
			return nil, fmt.Errorf("%s has no NADs; %s", c, otherCluster)
		default:
			return nil, fmt.Errorf("%s has no NADs in a namespace %q; correct or drop that --namespace", c, namespace)
		}
	}
	slices.SortFunc(cluster.NADs, func(a, b NAD) int {
		return cmp.Or(strings.Compare(a.Metadata.Namespace, b.Metadata.Namespace),
			strings.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	if cluster.Platform = c.findPlatform(ctx); cluster.Platform != nil {
		cluster.Runtime = c.findRuntime(ctx, cluster.Platform)
	}
	return cluster, nil
}

// appendNADs lists one namespace, or for "" all. It stops once it is past the limit.
func (c *client) appendNADs(ctx context.Context, nads []NAD, namespace string) ([]NAD, error) {
	path := nadGroup
	if namespace != "" {
		path += "/namespaces/" + url.PathEscape(namespace)
	}
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	for {
		page, err := get[list[NAD]](ctx, c, path+"/network-attachment-definitions", query)
		if err != nil {
			return nil, err
		}
		if nads = append(nads, page.Items...); page.Metadata.Continue == "" || len(nads) > MaxNADs {
			return nads, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

const otherCluster = "choose another cluster with --context, or start afresh with netlayer init"

func (c *client) explainList(ctx context.Context, err error, namespace string) error {
	code := statusOf(err)
	if code != http.StatusForbidden && code != http.StatusNotFound {
		return c.explain(ctx, err)
	}
	// Every user may ask this, and no rights would cure a missing CRD.
	switch _, discovery := get[struct{}](ctx, c, nadGroup, nil); {
	case code == http.StatusNotFound || statusOf(discovery) == http.StatusNotFound:
		return fmt.Errorf("%s has no CRD for NADs, so it does not run Multus; %s", c, otherCluster)
	case statusOf(discovery) == http.StatusForbidden:
		return fmt.Errorf("%s shows you nothing: %w; log in, or choose another user with --context", c, err)
	case namespace == "":
		return fmt.Errorf("%s does not let you list the NADs of all namespaces: %w; name yours with --namespace",
			c, err)
	}
	return fmt.Errorf("%s does not let you list the NADs of %q: %w; ask for that right, "+
		"or choose another user with --context", c, namespace, err)
}
