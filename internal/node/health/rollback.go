package health

import (
	"github.com/netlayer/netlayer/internal/node/host"
)

// rollbackDir finds the ostree deployment that this one replaced. It is empty if there is none, or if this is
// itself the one that the device has returned to. onOstree is false if the deployments cannot be told.
func rollbackDir(layer *host.Layer) (dir string, onOstree bool) {
	dirs, i := layer.Deployments()
	if i < 0 || i == len(dirs)-1 {
		return "", i >= 0
	}
	if own := host.DeployedAt(dirs[i]); !own.IsZero() && host.DeployedAt(dirs[i+1]).After(own) {
		return "", true
	}
	return dirs[i+1], true
}
