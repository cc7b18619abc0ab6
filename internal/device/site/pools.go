package site

import (
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
)

// ResourceNameForm says what IsResourceName wants.
const ResourceNameForm = "a lower-case domain other than kubernetes.io, a slash and a name, such as example.com/du"

// IsResourceName reports whether the kubelet lets a device plugin offer a resource of that name.
func IsResourceName(text string) bool {
	// A quota names the resource with this before it, and that must be a valid name too.
	const quota = "requests."
	domain, name, _ := strings.Cut(text, "/")
	return isName(name, "-._", 63) && len(quota+domain) <= 253 && domain == strings.ToLower(domain) &&
		!strings.HasPrefix(domain, quota) && !strings.HasSuffix(domain, "kubernetes.io") &&
		!slices.ContainsFunc(strings.Split(domain, "."), func(label string) bool { return !isName(label, "-", 253) })
}

func (r *renderer) pools(documents map[string]Document) map[string]Pool {
	pools := map[string]Pool{}
	for name, document := range documents {
		pool, missing := decode[Pool](r, document)
		if missing = append(missing, r.waitingLinks[pool.Uplink]...); missing == nil {
			pools[name] = pool
		} else {
			r.waitingPools[name] = missing
		}
	}
	return pools
}

func describePools(pools map[string]Pool, networks []network) (described []device.Pool) {
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		written := pools[name]
		pool := device.Pool{
			Name: name, Uplink: written.Uplink, VFs: written.VFs, VFIO: written.Driver == device.VFIODriver,
			Resource: written.Resource,
		}
		for _, n := range networks {
			if n.pool() == name {
				pool.Networks = append(pool.Networks, n.ID())
			}
		}
		described = append(described, pool)
	}
	return described
}

// pool is empty if the network draws on none.
func (n network) pool() string {
	if len(n.config.Plugins) == 0 {
		return ""
	}
	return n.config.Main().Pool
}

// withResource adds the annotation by which Multus finds the VF that the kubelet has given a pod.
func withResource(n network, pools map[string]Pool) device.Object {
	if resource := pools[n.pool()].Resource; n.pool() != "" && resource != "" {
		annotations := map[string]string{}
		maps.Copy(annotations, n.Metadata.Annotations)
		annotations[device.ResourceNameAnnotation] = resource
		n.Metadata.Annotations = annotations
	}
	return n.Object
}
