package shim

import (
	"errors"
	"fmt"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/upstream"
)

// explain rewords a failed ADD for kubectl describe. Multus gives every failure one
// code, so its text is all there is to go by. Text that is not known passes through.
func explain(err error) error {
	reported, ok := errors.AsType[*types.Error](err)
	if !ok {
		return err
	}
	text := reported.Error()
	if network, cause, ok := upstream.NetworkFailure(text); ok {
		return types.NewError(reported.Code, fmt.Sprintf("network %q: %s%s", network, cause, hint(cause)), "")
	}
	if namespace, name, cause, ok := upstream.NADReadFailure(text); ok {
		return unreadableNetwork(namespace+"/"+name, cause)
	}
	if cause, ok := upstream.PodReadFailure(text); ok {
		return unreadablePod(cause)
	}
	if cause, ok := upstream.KubeconfigFailure(text); ok {
		return cni.TryAgain("cannot use the node's credentials: %s", cause)
	}
	if cause, ok := upstream.StatusWriteFailure(text); ok {
		return cni.TryAgain("cannot write the pod's network-status to the Kubernetes API: %s", cause)
	}
	if cause, ok := upstream.AnnotationFailure(text); ok {
		return types.NewError(types.ErrInvalidNetworkConfig, "the pod's network annotation is wrong: "+cause, "")
	}
	return reported
}

func hint(cause string) string {
	switch {
	case upstream.IsLinkMissing(cause):
		return "; the node lacks an interface that the network names, and netlayer-node status says which"
	case upstream.IsPluginMissing(cause):
		return "; add the plugin to netlayer.toml and build the image again"
	}
	return ""
}

func unreadableNetwork(id, cause string) error {
	if upstream.IsNotFound(cause) {
		return types.NewError(types.ErrInvalidNetworkConfig,
			fmt.Sprintf("the cluster has no network %s; kubectl get network-attachment-definitions -A lists "+
				"those that it has", id), "")
	}
	return cni.TryAgain("cannot read network %s from the Kubernetes API: %s", id, cause)
}

func unreadablePod(cause string) error {
	if upstream.IsUnknownPod(cause) {
		return unknownPod()
	}
	return cni.TryAgain("cannot read the pod from the Kubernetes API: %s", cause)
}

func unknownPod() error {
	return cni.TryAgain("the Kubernetes API does not know this pod on this node; " +
		"it may be deleted, or a static pod that has no mirror yet")
}
