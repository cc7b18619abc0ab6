package health

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// historyKey is an annotation on the Node. A file in /var would stay on the device after netlayer's removal.
const historyKey = "netlayer.github.io/healthy"

// historyLength covers the deployments that a device can roll back to, and one more.
const historyLength = 3

// history lists the deployments that have passed, the latest first. One that
// fails is never added, so each of greenboot's attempts sees the same history.
type history []deployment

type deployment struct {
	ID string `json:"deployment"`
	// Passed are the required networks that worked, and Plugged the ports that had a carrier meanwhile.
	Passed  []string `json:"passed,omitempty"`
	Plugged []string `json:"plugged,omitempty"`
	// Site is nil for a layer with no values, and once an older release has rewritten the history.
	Site *standing `json:"site,omitempty"`
	// regressed are the networks that this boot has shown to work no longer, with every cable in.
	regressed []string
}

// lostPort returns a port that had a carrier when the deployment passed and has none now, or "".
// This catches a cable behind a bond, or one whose port never joined its bridge.
func (d deployment) lostPort(unplugged []string) string {
	if i := slices.IndexFunc(unplugged, func(port string) bool { return slices.Contains(d.Plugged, port) }); i >= 0 {
		return unplugged[i]
	}
	return ""
}

func historyOf(node kube.Node) history {
	var h history
	if json.Unmarshal([]byte(node.Metadata.Annotations[historyKey]), &h) != nil {
		return nil
	}
	return h
}

func (h history) index(id string) int {
	return slices.IndexFunc(h, func(d deployment) bool { return d.ID == id })
}

// noRollbackReason says why a network's failure is not the fault of deployment id, and is empty if it is.
func (h history) noRollbackReason(id, network string, unplugged []string) string {
	if h.index(id) >= 0 {
		return "this deployment has been healthy before"
	}
	if len(h) == 0 || !slices.Contains(h[0].Passed, network) {
		return "the previous deployment did not pass this probe"
	}
	if port := h[0].lostPort(unplugged); port != "" {
		return port + " has lost its carrier since the previous deployment"
	}
	return ""
}

// at returns the history without the passes that were made with another site file or identity, as on other VLANs.
func (h history) at(now *host.SiteState) history {
	h = slices.Clone(h)
	for i, d := range h {
		if d.Site != nil && now != nil && !d.Site.holdsFor(now) {
			h[i].Passed = nil
		}
	}
	return h
}

// contradicts reports whether a network's failure goes against deployment id's own record of a pass.
func (h history) contradicts(id, network string, unplugged []string) bool {
	i := h.index(id)
	return i >= 0 && slices.Contains(h[i].Passed, network) && h[i].lostPort(unplugged) == ""
}

// with puts a healthy boot first, keeping what its deployment has shown in other boots.
func (h history) with(boot deployment) history {
	rest := slices.Clone(h)
	if i := h.index(boot.ID); i >= 0 {
		boot.Plugged = union(boot.Plugged, h[i].Plugged)
		// A pass at another site says nothing of this one.
		if now, then := boot.Site, h[i].Site; now == nil ||
			then != nil && then.Given == now.Given && then.Row == now.Row {
			boot.Passed = union(boot.Passed, h[i].Passed)
		}
		// Otherwise a gateway that has died since would roll back every later update.
		boot.Passed = slices.DeleteFunc(boot.Passed, func(network string) bool {
			return slices.Contains(boot.regressed, network)
		})
		rest = slices.Delete(rest, i, i+1)
	}
	return append(history{boot}, rest[:min(len(rest), historyLength-1)]...)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// deploymentID names the layer and the booted ostree commit or composefs image. With neither, the layer alone decides.
func deploymentID(layer *host.Layer) (string, error) {
	sum := sha256.New()
	paths := []string{device.DescriptionPath, device.ObjectsPath}
	if layer.PerSite {
		paths = append(paths, device.TemplatePath)
		if layer.Has(device.TablePath) {
			paths = append(paths, device.TablePath)
		}
	}
	for _, path := range paths {
		content, err := os.ReadFile(layer.Path(path))
		if err != nil {
			return "", err
		}
		sum.Write(content)
	}
	sum.Write([]byte(bootedImage(layer)))
	return hex.EncodeToString(sum.Sum(nil)[:8]), nil
}

// bootedImage is the ostree commit or the composefs image that the system runs, if any.
func bootedImage(layer *host.Layer) string {
	deployment, digest := layer.Booted()
	// A deployment's directory is named COMMIT.SERIAL.
	commit, _, _ := strings.Cut(deployment, ".")
	return commit + digest
}
