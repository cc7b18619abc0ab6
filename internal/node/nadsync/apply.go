package nadsync

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// The markers on a NAD that sync has applied. The RBAC files carry the label too.
const (
	originLabel = "netlayer.github.io/origin"
	// originImage is on what sync made, and originAdopted on a NAD that was there before.
	originImage, originAdopted = "image", "adopted"

	// replacedKey holds the config that an adopted NAD gets back.
	replacedKey = "netlayer.github.io/replaced-config"
	// appliedByKey names the image, the node and the boot. While another server's image lacks
	// the NAD each boot renews it, so that a server that is about to delete it gets a conflict.
	appliedByKey = "netlayer.github.io/applied-by"
)

// origin is the label's value on a NAD of ours, and empty on anyone else's.
func origin(nad kube.NAD) string {
	if !nad.IsFromImage() {
		return ""
	}
	return nad.Metadata.Labels[originLabel]
}

// apply writes what the cluster lacks of the image, and returns the NADs that it wrote.
func (s *syncer) apply(ctx context.Context, node string) (written []device.Object, err error) {
	if path, exists := s.layer.AdminKubeconfig(); !exists {
		return nil, fmt.Errorf("this node is a server, and %s is not there yet", path)
	}
	if err := s.applyClusterFiles(ctx); err != nil {
		return nil, err
	}
	others, err := s.otherServers(ctx, node)
	if err != nil {
		return nil, err
	}
	s.warnOfOtherSites(others)
	// One object that is refused does not hold up the others.
	errs := []error{s.applyNamespaces(ctx)}
	nads, err := kube.ListAtOnce[kube.NAD](ctx, s.admin, kube.NADs, nil)
	if err != nil {
		return nil, errors.Join(append(errs, fmt.Errorf("list NADs: %w", err))...)
	}
	listed := map[string]kube.NAD{}
	for _, live := range nads {
		listed[live.Metadata.ID()] = live
	}
	for _, nad := range s.layer.NADs {
		missingElsewhere := slices.ContainsFunc(others, func(other record) bool {
			return !other.has(nad.ID())
		})
		if live := listed[nad.ID()]; Matches(nad, live) &&
			live.Metadata.HasApplied(s.withMarkers(nad, live, node, missingElsewhere)) {
			continue
		}
		written = append(written, nad)
		if err := s.applyNAD(ctx, nad, node, missingElsewhere); err != nil {
			errs = append(errs, fmt.Errorf("apply NAD %s: %w", nad.ID(), err))
		}
	}
	return written, errors.Join(errs...)
}

func (s *syncer) applyNamespaces(ctx context.Context) error {
	listed, err := kube.ListAtOnce[kube.Object](ctx, s.admin, kube.Namespaces, nil)
	if err != nil {
		return fmt.Errorf("list namespaces: %w", err)
	}
	var errs []error
	for _, namespace := range s.layer.Namespaces {
		if slices.ContainsFunc(listed, func(live kube.Object) bool {
			return live.Metadata.Name == namespace.Metadata.Name && live.Metadata.HasApplied(namespace.Metadata)
		}) {
			continue
		}
		if err := s.admin.Apply(ctx, kube.Namespaces+"/"+namespace.Metadata.Name, namespace, nil); err != nil {
			errs = append(errs, fmt.Errorf("apply namespace %s: %w", namespace.Metadata.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (s *syncer) applyClusterFiles(ctx context.Context) error {
	entries, err := os.ReadDir(s.layer.Path(device.ClusterDir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if whereabouts.IsClusterFile(entry.Name()) {
			continue
		}
		if err := s.applyClusterFile(ctx, s.layer.Path(device.ClusterDir, entry.Name())); err != nil {
			return fmt.Errorf("apply %s: %w", entry.Name(), err)
		}
	}
	return nil
}

func (s *syncer) applyClusterFile(ctx context.Context, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var object device.Object
	if err := json.Unmarshal(data, &object); err != nil {
		return err
	}
	collection := "/apis/" + object.APIVersion + "/" + strings.ToLower(object.Kind) + "s"
	if object.Kind == "CustomResourceDefinition" {
		// Any Multus installs the same CRD, and one that is there is not ours to change.
		return s.createIfAbsent(ctx, collection, object.Metadata.Name, json.RawMessage(data))
	}
	return s.admin.Apply(ctx, collection+"/"+object.Metadata.Name, json.RawMessage(data), nil)
}

func (s *syncer) createIfAbsent(ctx context.Context, collection, name string, object json.RawMessage) error {
	err := s.admin.Get(ctx, collection+"/"+name, nil)
	if kube.IsNotFound(err) {
		err = s.admin.Create(ctx, collection, object, nil)
	}
	if kube.Code(err) == http.StatusConflict {
		return nil
	}
	return err
}

// withMarkers is a baked NAD's metadata with our markers. live is the cluster's copy, or zero.
// missingElsewhere says that another server's image lacks the NAD, so that server may be deleting it.
func (s *syncer) withMarkers(baked device.Object, live kube.NAD, node string, missingElsewhere bool) device.Metadata {
	labels := map[string]string{}
	annotations := map[string]string{}
	maps.Copy(labels, baked.Metadata.Labels)
	maps.Copy(annotations, baked.Metadata.Annotations)
	labels[originLabel], annotations[kube.NetworkKey] = originImage, baked.ID()
	annotations[appliedByKey] = fmt.Sprintf("%s on %s, boot %s", s.layer.Title(), node, s.bootID)
	delete(annotations, replacedKey)
	if s.layer.Site != nil {
		annotations[siteKey] = s.layer.Site.Name
	}

	switch {
	case origin(live) == originAdopted:
		labels[originLabel], annotations[replacedKey] = originAdopted, live.Metadata.Annotations[replacedKey]
	case origin(live) == "" && live.Metadata.UID != "":
		labels[originLabel], annotations[replacedKey] = originAdopted, live.Spec.Config
	}
	if !missingElsewhere && origin(live) != "" && Matches(baked, live) &&
		annotations[siteKey] == live.Metadata.Annotations[siteKey] {
		annotations[appliedByKey] = live.Metadata.Annotations[appliedByKey]
	}
	metadata := baked.Metadata
	metadata.Labels, metadata.Annotations = labels, annotations
	return metadata
}

func (s *syncer) applyNAD(ctx context.Context, baked device.Object, node string, missingElsewhere bool) error {
	// The list may be old by now, and a NAD that someone has made since must be adopted.
	var live kube.NAD
	path := kube.NADPath(baked.Metadata.Namespace, baked.Metadata.Name)
	err := s.admin.Get(ctx, path, &live)
	action := "updated"
	switch {
	case kube.IsNotFound(err):
		action = "created"
		namespace := baked.Metadata.Namespace
		err = s.createIfAbsent(ctx, kube.Namespaces, namespace, fmt.Appendf(nil, `{"metadata":{"name":%q}}`, namespace))
	case origin(live) == "":
		action = "adopted"
	}
	if err != nil {
		return err
	}

	metadata := kube.Metadata{
		Metadata: s.withMarkers(baked, live, node, missingElsewhere), ResourceVersion: live.Metadata.ResourceVersion,
	}
	if err := s.writeNAD(ctx, metadata, baked.Spec.Config); err != nil {
		return err
	}
	// An apply leaves a key that someone else added, and with one of these the NAD would never match.
	// An adopted NAD keeps it, as it could not be given back.
	for _, key := range device.EffectiveAnnotations() {
		if origin(live) == originImage && baked.Metadata.Annotations[key] == "" &&
			live.Metadata.Annotations[key] != "" {
			removal := json.RawMessage(`{"metadata":{"annotations":{"` + key + `":null}}}`)
			if err := s.admin.Patch(ctx, path, removal, nil); err != nil {
				return err
			}
		}
	}
	if action != "updated" || !Matches(baked, live) {
		s.logf("%s NAD %s", action, baked.ID())
	}
	return nil
}

// writeNAD sets the fields that we manage to exactly these, in one write.
func (s *syncer) writeNAD(ctx context.Context, metadata kube.Metadata, config string) error {
	return s.admin.Apply(ctx, kube.NADPath(metadata.Namespace, metadata.Name), struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   kube.Metadata     `json:"metadata"`
		Spec       map[string]string `json:"spec"`
	}{device.NADAPIVersion, device.KindNAD, metadata, map[string]string{"config": config}}, nil)
}
