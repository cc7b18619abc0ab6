package status

import (
	"fmt"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

const inManifests = "nad-in-manifests"

// inspectManifests reports a copy even while it equals the image's, as it would undo the next update.
func (r *Report) inspectManifests(layer *host.Layer) {
	for _, object := range findManifestObjects(layer) {
		f := fault.Fault{
			Kind: inManifests, Severity: fault.Warning, Network: object.ID(),
			Message: fmt.Sprintf("at each start, %s applies %s over the image's NAD", layer.Platform, object.File),
			Cure:    fmt.Sprintf("take the NAD out of %s, then %s", object.File, resync),
		}
		switch _, baked := layer.NAD(object.ID()); {
		case object.IsCRD && object.Deleted:
			f.Severity, f.Network = fault.Error, ""
			f.Message = fmt.Sprintf("at each start, %s deletes the CRD in %s, and every NAD with it", layer.Platform, object.File)
			f.Cure = fmt.Sprintf("take the CRD out of %s, then %s, and apply any NADs of your own again", object.File, resync)
		case !baked:
			continue
		case object.Deleted:
			f.Severity, f.Message = fault.Error, fmt.Sprintf("at each start, %s deletes this NAD, as it is in %s", layer.Platform, object.File)
		case layer.Platform.Manifests.Dir != "":
			f.Cure = fmt.Sprintf("take the NAD out of %s, wait for %s to delete it, then %s", object.File, layer.Platform.Title, resync)
		}
		r.add(f)
	}
}

// cureOfNAD is the usual cure, unless a manifest would undo that.
func (r *Report) cureOfNAD(network, usual string) string {
	for _, f := range r.Faults {
		if f.Kind == inManifests && (f.Network == network || f.Network == "") {
			return f.Cure
		}
	}
	return usual
}
