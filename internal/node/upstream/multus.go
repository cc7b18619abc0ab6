package upstream

import "strconv"

// Multus gives every failure the same code.
var (
	addFailed       = multus.declare("pkg/multus/multus.go", "error adding container to network ")
	addFailedCause  = addFailed.then("%q", ": ")
	podUnread       = multus.declare("pkg/multus/multus.go", "error waiting for pod: ")
	noClient        = multus.declare("pkg/multus/multus.go", "error getting k8s client: ")
	noClientFunc    = multus.declare("pkg/k8sclient/kubeconfig.go", "GetK8sClient: ")
	statusUnset     = multus.declare("pkg/multus/multus.go", "error setting the networks status: ")
	statusUnsetFunc = multus.declare("pkg/k8sclient/k8sclient.go", "SetPodNetworkStatusAnnotation: ")
	badAnnotation   = multus.declare("pkg/k8sclient/k8sclient.go", "parsePodNetworkAnnotation: ")
	badNameFunc     = multus.declare("pkg/k8sclient/k8sclient.go", "parsePodNetworkObjectName: ")
	nadUnread       = multus.declare("pkg/k8sclient/k8sclient.go", "cannot find a network-attachment-definition (")
	nadNamespace    = nadUnread.then("%s", ") in namespace (")
	nadCause        = nadNamespace.then("%s", "): ")
	isolated        = multus.declare("pkg/k8sclient/k8sclient.go", "namespace isolation enabled, annotation violates")
)

// NetworkFailure reports whether a network's plugin failed in Multus's ADD. name is that in the network's config.
func NetworkFailure(text string) (name, cause string, ok bool) {
	_, rest, ok := addFailed.cut(text)
	quoted, err := strconv.QuotedPrefix(rest)
	if !ok || err != nil {
		return "", "", false
	}
	name, err = strconv.Unquote(quoted)
	return name, addFailedCause.trim(rest[len(quoted):]), err == nil
}

// NADReadFailure reports whether Multus could not read a NAD from the API.
func NADReadFailure(text string) (namespace, name, cause string, ok bool) {
	_, rest, ok := nadUnread.cut(text)
	name, rest, _ = nadNamespace.cut(rest)
	namespace, cause, _ = nadCause.cut(rest)
	return namespace, name, cause, ok
}

// PodReadFailure reports whether Multus could not read the pod, which it does before it runs any plugin.
func PodReadFailure(text string) (cause string, ok bool) {
	_, cause, _ = podUnread.cut(text)
	return cause, cause != ""
}

// KubeconfigFailure reports whether Multus could not use its kubeconfig.
func KubeconfigFailure(text string) (cause string, ok bool) {
	_, cause, ok = noClient.cut(text)
	return noClientFunc.trim(cause), ok
}

// StatusWriteFailure reports whether Multus could not write the pod's network-status.
func StatusWriteFailure(text string) (cause string, ok bool) {
	_, cause, ok = statusUnset.cut(text)
	return statusUnsetFunc.trim(cause), ok
}

// AnnotationFailure reports whether Multus refused the pod's network annotation.
func AnnotationFailure(text string) (cause string, ok bool) {
	_, cause, ok = badAnnotation.cut(text)
	return badNameFunc.trim(cause), ok
}

// IsIsolationRefusal reports whether Multus refused a network for its namespace, which it does before any plugin runs.
func IsIsolationRefusal(text string) bool { return isolated.in(text) }
