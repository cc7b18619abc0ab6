package nad

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	objectKeys   = []string{"apiVersion", "kind", "metadata", "spec", "status"}
	metadataKeys = []string{
		"name", "namespace", "labels", "annotations", "generateName", "selfLink", "uid", "resourceVersion",
		"generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences",
		"finalizers", "managedFields", "clusterName",
	}
	// bookkeeping starts the keys that tools add for themselves. They hold
	// paths and past states, which must not reach an image.
	bookkeeping = []string{
		lastAppliedKey, "config.kubernetes.io/", "internal.config.kubernetes.io/",
		"alpha.config.kubernetes.io/", "config.k8s.io/", "kustomize.config.k8s.io/",
	}
)

// readMetadata checks and takes the metadata of an object that is baked.
func (r *reader) readMetadata(object *Object) {
	r.checkKeys(object.Tree, objectKeys)
	metadata := object.Tree.Get("metadata")
	if !r.expect(metadata, source.Map, "metadata") {
		return
	}
	r.checkKeys(metadata, metadataKeys)
	r.expect(metadata.Get("name"), source.String, "metadata.name")
	r.expect(metadata.Get("namespace"), source.String, "metadata.namespace")
	object.Labels = r.readEntries(metadata, "labels")
	object.Annotations = r.readEntries(metadata, "annotations")
	dropOwnerMarks(object)
}

func (r *reader) readEntries(metadata *source.Node, key string) map[string]string {
	entries := metadata.Get(key)
	if !r.expect(entries, source.Map, key) {
		return nil
	}
	r.checkKeys(entries, nil)
	for _, field := range entries.Fields {
		r.expect(field.Value, source.String, "each value in "+key)
	}
	return userEntries(entries)
}

// userEntries returns labels or annotations without tools' bookkeeping.
func userEntries(entries *source.Node) map[string]string {
	if entries == nil {
		return nil
	}
	var kept map[string]string
	for _, field := range entries.Fields {
		if slices.ContainsFunc(bookkeeping, func(prefix string) bool { return strings.HasPrefix(field.Key, prefix) }) {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[field.Key] = field.Value.Text
	}
	return kept
}

// checkKeys warns of a map's repeated keys, and of unknown ones if known is given.
func (r *reader) checkKeys(node *source.Node, known []string) {
	lines := map[string]int{}
	for _, field := range node.Fields {
		if line, repeated := lines[field.Key]; repeated {
			if field.Key == "kind" || field.Key == "apiVersion" {
				return // two objects in one, which checkSeparator reports
			}
			r.report(ruleRepeated.Warnf(field.Pos,
				"%q is already set on line %d, and that value is lost; keep one of them", field.Key, line))
		}
		lines[field.Key] = field.Pos.Line
		if known != nil && !slices.Contains(known, field.Key) {
			r.report(ruleKey.Warnf(field.Pos, "Kubernetes knows no key %q here and drops or refuses it; %s",
				field.Key, keyCure(field.Key, known)))
		}
	}
}

func keyCure(key string, known []string) string {
	if suggest.Closest(key, known) == "" {
		return "check its indentation, or remove it"
	}
	return suggest.Cure(key, known)
}
