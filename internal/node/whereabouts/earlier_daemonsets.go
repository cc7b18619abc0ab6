package whereabouts

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/node/kube"
)

// DaemonSet is one that installs or reconciles whereabouts.
type DaemonSet struct {
	// ID is its namespace/name, and Pools the namespace that it has nodes use.
	ID, Pools string
	// Alone says that it installs nothing else.
	Alone bool
}

type container struct {
	Image string
	Env   []struct{ Name, Value string }
}

// EarlierDaemonSets lists those of other installs.
func EarlierDaemonSets(ctx context.Context, admin *kube.Client) ([]DaemonSet, error) {
	type podSpec struct{ InitContainers, Containers []container }
	sets, err := kube.List[struct {
		Metadata kube.Metadata
		Spec     struct{ Template struct{ Spec podSpec } }
	}](ctx, admin, kube.DaemonSets, nil)
	if err != nil {
		return nil, fmt.Errorf("list DaemonSets: %w", err)
	}
	var found []DaemonSet
	for _, set := range sets {
		pools, alone := "", true
		for _, c := range slices.Concat(set.Spec.Template.Spec.InitContainers, set.Spec.Template.Spec.Containers) {
			namespace := c.poolsNamespace(set.Metadata.Namespace)
			pools, alone = cmp.Or(pools, namespace), alone && namespace != ""
		}
		if pools != "" {
			found = append(found, DaemonSet{set.Metadata.ID(), pools, alone})
		}
	}
	return found, nil
}

// poolsNamespace is empty unless the container is whereabouts'. own is the pod's namespace.
func (c container) poolsNamespace(own string) string {
	for _, variable := range c.Env {
		// It has no value of its own when it refers to the pod's namespace, as it does upstream.
		if variable.Name == "WHEREABOUTS_NAMESPACE" {
			return cmp.Or(variable.Value, own)
		}
	}
	image, _, _ := strings.Cut(c.Image, "@")
	if name, _, _ := strings.Cut(path.Base(image), ":"); name == "whereabouts" || name == "hardened-whereabouts" {
		return own
	}
	return ""
}
