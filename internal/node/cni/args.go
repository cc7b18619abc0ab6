package cni

import (
	"strings"

	"github.com/netlayer/netlayer/internal/node/host"
)

// ParseArgs splits CNI_ARGS into its pairs.
func ParseArgs(text string) [][2]string {
	var pairs [][2]string
	for pair := range strings.SplitSeq(text, ";") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			pairs = append(pairs, [2]string{key, value})
		}
	}
	return pairs
}

// PodFromArgs is the pod that CNI_ARGS names.
func PodFromArgs(args string) host.Pod {
	var pod host.Pod
	for _, pair := range ParseArgs(args) {
		switch pair[0] {
		case "K8S_POD_NAMESPACE":
			pod.Namespace = pair[1]
		case "K8S_POD_NAME":
			pod.Name = pair[1]
		case "K8S_POD_UID":
			pod.UID = pair[1]
		}
	}
	return pod
}
