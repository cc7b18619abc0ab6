package upstream

import (
	"fmt"
	"slices"
	"strings"
)

var (
	resourceFormat  = apimachinery.declare("pkg/api/errors/errors.go", "%s ")
	notFound        = resourceFormat.then("%q", " not found")
	pods            = kubernetes.declare("pkg/registry/core/pod/storage/storage.go", "pods")
	notOnNode       = kubernetes.declare("plugin/pkg/auth/authorizer/node/node_authorizer.go", "no relationship found")
	networkReady    = kubernetes.declare("pkg/kubelet/container/runtime.go", "NetworkReady")
	conditionFormat = kubernetes.declare("pkg/kubelet/container/runtime.go", "%s=%t")

	// timeouts are the ways in which a request of client-go runs out of time.
	timeouts = []message{
		standardLibrary.declare("context/context.go", "deadline"),
		rateLimiter.declare("rate/rate.go", "deadline"),
		standardLibrary.declare("net/net.go", "i/o timeout"),
		apimachinery.declare("pkg/util/wait/error.go", "timed out"),
	}
)

// IsNotFound reports whether the API server said that there is no such object.
func IsNotFound(text string) bool { return notFound.ends(text) }

// IsNotOnNode reports whether the Node authorizer refused an object, as it does an absent pod or another node's.
func IsNotOnNode(text string) bool { return notOnNode.in(text) }

// IsUnknownPod reports whether the API server said, in either way, that this node has no such pod.
func IsUnknownPod(text string) bool {
	aboutPod := strings.HasPrefix(text, fmt.Sprintf(resourceFormat.text, pods.text))
	return IsNotOnNode(text) || aboutPod && IsNotFound(text)
}

// IsNetworkNotReady reports whether the message of a node's Ready condition says that the runtime has no network.
func IsNetworkNotReady(text string) bool {
	return strings.Contains(text, fmt.Sprintf(conditionFormat.text, networkReady.text, false))
}

// IsTimeout reports whether a request of client-go ran out of time.
func IsTimeout(text string) bool {
	return slices.ContainsFunc(timeouts, func(m message) bool { return m.in(text) })
}
