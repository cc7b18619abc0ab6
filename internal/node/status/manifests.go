package status

import (
	"fmt"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// inspectManifests reports a copy even while it equals the image's, as it would undo the next update.
func (r *inspection) inspectManifests(layer *host.Layer) {
	for _, object := range findManifestObjects(layer) {
		network, file := object.ID(), object.File
		effect := fmt.Sprintf("applies %s over the image's NAD", file)
		cure := fmt.Sprintf("take the NAD out of %s, then %s", file, resync)
		switch _, baked := layer.NAD(network); {
		case object.IsCRD && object.Deleted:
			network, effect = "", fmt.Sprintf("deletes the CRD in %s, and every NAD with it", file)
			cure = fmt.Sprintf("take the CRD out of %s, then %s, and apply any NADs of your own again", file, resync)
		case !baked:
			continue
		case object.Deleted:
			effect = "deletes this NAD, as it is in " + file
		case layer.Platform.Manifests.Dir != "":
			cure = fmt.Sprintf("take the NAD out of %s, wait for %s to delete it, then %s",
				file, layer.Platform.Title, resync)
		}
		message := fmt.Sprintf("at each start, %s %s", layer.Platform, effect)
		r.add(fault.NADInManifests.When(object.Deleted).New(message, cure).On(network))
	}
}
