// Package whereabouts runs the baked whereabouts on the kubelet's credentials, and makes room for it in the cluster.
package whereabouts

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/netlayer/netlayer/internal/node/kube"
)

const (
	// APIVersion is that of the pools and the reservations.
	APIVersion = "whereabouts.cni.cncf.io/v1alpha1"
	api        = "/apis/" + APIVersion

	// GrantPath is the ClusterRole that lets nodes run whereabouts.
	GrantPath = "/apis/rbac.authorization.k8s.io/v1/clusterroles/netlayer-whereabouts"
	// NamespaceKey is its annotation that says where the pools are. Nodes that differed in that would give out the
	// same addresses.
	NamespaceKey = "netlayer.github.io/whereabouts-namespace"

	// user is whom nodes impersonate, since the API server lets no node write a Lease but its own.
	user = "netlayer:whereabouts"
)

// ErrNotGranted means that no server has set whereabouts up.
var ErrNotGranted = errors.New("no server of the cluster has set whereabouts up yet")

// Namespace is the one that holds the cluster's pools, their reservations and the Lease. Any node may ask.
func Namespace(ctx context.Context, client *kube.Client) (string, error) {
	var grant kube.Object
	err := client.Get(ctx, GrantPath, &grant)
	namespace := grant.Metadata.Annotations[NamespaceKey]
	// The right to read the grant is a part of it.
	if kube.IsNotFound(err) || kube.Code(err) == http.StatusForbidden || err == nil && namespace == "" {
		return "", ErrNotGranted
	}
	return namespace, err
}

// PoolsPath is the collection of a namespace's IPPools, which any node may list.
func PoolsPath(namespace string) string { return collection(namespace, "ippools") }

// ReservationsPath is the collection that keeps ranges that overlap from sharing an address.
func ReservationsPath(namespace string) string {
	return collection(namespace, "overlappingrangeipreservations")
}

// LeasePath is the Lease that whereabouts holds while it changes a pool.
func LeasePath(namespace string) string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + url.PathEscape(namespace) + "/leases/whereabouts"
}

func collection(namespace, resource string) string {
	return api + "/namespaces/" + url.PathEscape(namespace) + "/" + resource
}
