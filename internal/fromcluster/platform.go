package fromcluster

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/platform"
)

// findPlatform takes a sign that it may not read as absent. The version comes first, as a ConfigMap may be a copy.
func (c *client) findPlatform(ctx context.Context) *platform.Platform {
	version, _ := get[struct{ GitVersion string }](ctx, c, "/version", nil)
	for _, p := range platform.All {
		if p.InCluster.Version != "" && strings.Contains(version.GitVersion, p.InCluster.Version) {
			return p
		}
	}
	for _, p := range platform.All {
		if namespace, name, has := strings.Cut(p.InCluster.ConfigMap, "/"); has {
			if _, err := get[struct{}](ctx, c, "/api/v1/namespaces/"+namespace+"/configmaps/"+name, nil); err == nil {
				return p
			}
		}
	}
	return nil
}

// findRuntime is the runtime on which the first nodes agree.
func (c *client) findRuntime(ctx context.Context, on *platform.Platform) platform.Runtime {
	if len(on.Runtimes) == 1 {
		return on.Runtimes[0]
	}
	type node struct {
		Status struct {
			NodeInfo struct{ ContainerRuntimeVersion string }
		}
	}
	nodes, _ := get[list[node]](ctx, c, "/api/v1/nodes", url.Values{"limit": {"50"}})
	var found []platform.Runtime
	for _, n := range nodes.Items {
		// A kubelet reports cri-o://1.34.0, and nothing before it has started.
		if name, _, has := strings.Cut(n.Status.NodeInfo.ContainerRuntimeVersion, "://"); has {
			found = append(found, platform.Runtime(strings.ReplaceAll(name, "-", "")))
		}
	}
	if found = slices.Compact(found); len(found) != 1 || !slices.Contains(on.Runtimes, found[0]) {
		return ""
	}
	return found[0]
}
