package nadsync

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// ErrForbidden means that the cluster lacks our RBAC objects.
var ErrForbidden = errors.New("nodes may not read NADs, so no server with netlayer has synced yet")

var errDiffers = errors.New("the cluster does not have this image's version of")

// Matches reports whether a pod gets the same from both NADs.
func Matches(baked device.Object, live kube.NAD) bool {
	return baked.Spec.Config == live.Spec.Config && differingAnnotation(baked, live) == ""
}

// differingAnnotation is the first that gives a pod something else, or empty.
func differingAnnotation(baked device.Object, live kube.NAD) string {
	for _, key := range device.EffectiveAnnotations() {
		want := baked.Metadata.Annotations[key]
		// What a site has said of its own NAD's routes stays in force, and is no reason to hold pods back.
		sitesOwn := key == device.DefaultRouteAnnotation && want == "" && origin(live) == originAdopted
		if want != live.Metadata.Annotations[key] && !sitesOwn {
			return key
		}
	}
	return ""
}

// Read returns the cluster's copies of the baked NADs, by namespace/name. It
// asks as Multus does, so a node's credentials are enough.
func Read(ctx context.Context, node *kube.Client, baked []device.Object) (map[string]kube.NAD, error) {
	if len(baked) == 0 {
		// Pods may still use NADs made by hand. "Not found" shows that the node may ask.
		baked = []device.Object{{Metadata: device.Metadata{Namespace: device.DefaultNamespace, Name: "netlayer"}}}
	}
	found := map[string]kube.NAD{}
	for _, nad := range baked {
		var live kube.NAD
		switch err := node.Get(ctx, kube.NADPath(nad.Metadata.Namespace, nad.Metadata.Name), &live); {
		case err == nil:
			found[nad.ID()] = live
		case kube.Code(err) == http.StatusForbidden:
			return nil, ErrForbidden
		case !kube.IsNotFound(err):
			return nil, fmt.Errorf("read NAD %s: %w", nad.ID(), err)
		}
	}
	return found, nil
}

// verify returns nil if pods can get these NADs of the image. With none, it shows that the node may ask.
func (s *syncer) verify(ctx context.Context, nads []device.Object) error {
	found, err := Read(ctx, s.node, nads)
	if err != nil {
		return err
	}
	var differing []string
	var why string
	for _, baked := range nads {
		if live, ok := found[baked.ID()]; !ok || !Matches(baked, live) {
			differing, why = append(differing, baked.ID()), cmp.Or(why, s.disagreement(live))
		}
	}
	if len(differing) > 0 {
		return fmt.Errorf("%w %s%s", errDiffers, strings.Join(differing, ", "), why)
	}
	return nil
}

// Change says who last wrote a NAD, and when.
type Change struct {
	// By is a field manager such as kubectl-edit, or for netlayer the image and its node.
	By string `json:"by"`
	At string `json:"at,omitempty"`
	// Server is the node that wrote it, if that has an image with values.
	Server string `json:"server,omitempty"`
}

// LastChange finds who made the cluster's NAD differ from the baked one.
func LastChange(baked device.Object, live kube.NAD) Change {
	field := `"f:config"`
	if baked.Spec.Config == live.Spec.Config {
		field = `"f:` + differingAnnotation(baked, live) + `"`
	}
	var last *kube.ManagedFields
	for _, owner := range live.Metadata.ManagedFields {
		if bytes.Contains(owner.Fields, []byte(field)) && (last == nil || owner.Time > last.Time) {
			last = &owner
		}
	}
	if last == nil {
		// The API server does not record who removed a field.
		return Change{By: "an unknown client"}
	}
	if last.Manager == kube.FieldManager {
		image, _, _ := strings.Cut(live.Metadata.Annotations[appliedByKey], ",")
		writer, _ := siteOf(live)
		return Change{By: "netlayer, from " + image, At: last.Time, Server: writer.Node}
	}
	return Change{By: last.Manager, At: last.Time}
}
