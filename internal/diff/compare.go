package diff

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/pkg/image"
)

// Report is what changes from one snapshot to another. Its lists are sorted and never nil.
type Report struct {
	// Networks and Namespaces are compared as written, so a fleet's have each ${name} left in.
	Networks   []Entry `json:"networks"`
	Namespaces []Entry `json:"namespaces"`
	// Settings go by the keys of the layer's description, and SpecSettings by the spec's.
	Settings     []Change `json:"settings"`
	SpecSettings []Change `json:"-"`
	Components   []Entry  `json:"components"`
	// Impacts is nil if there are none.
	Impacts []Impact `json:"impacts,omitempty"`
	// Sites is nil unless a side is a fleet.
	Sites *Sites `json:"sites,omitempty"`
	// Download is nil if it cannot be known.
	Download *Download `json:"download"`
}

// Status says what becomes of an Entry.
type Status string

// The values of Status.
const (
	Added   Status = "added"
	Removed Status = "removed"
	Changed Status = "changed"
)

// Entry is a network, Namespace or component that differs.
type Entry struct {
	Name    string   `json:"name"`
	Status  Status   `json:"status"`
	Changes []Change `json:"changes"`
	// WaitsFor has the values for lack of which a network is removed.
	WaitsFor []string `json:"waitsFor,omitempty"`
	Reach    *Reach   `json:"reach,omitempty"`
}

// Change is one key that differs. Old is nil for a new key, and New for one that goes.
type Change struct {
	// Key is a path such as plugins[0].ipam.subnet.
	Key string `json:"key"`
	// SpecKey is the path as a spec spells it. It is empty for a key that the build fills in.
	SpecKey string          `json:"-"`
	Old     json.RawMessage `json:"old,omitempty"`
	New     json.RawMessage `json:"new,omitempty"`
	Reach   *Reach          `json:"reach,omitempty"`
}

// Download is the compressed layers that a device on the old image lacks.
type Download struct {
	Bytes  int64   `json:"bytes"`
	Layers []Layer `json:"layers"`
	// Complete is false if the base's layers may add to it, as a spec's base is not read.
	Complete bool `json:"complete"`
}

// Layer is one layer of a Download.
type Layer struct {
	// Group is multus, plugins, node or networks, or empty for a layer that publish did not make.
	Group  string `json:"group"`
	Digest string `json:"digest"`
	Bytes  int64  `json:"bytes"`
}

// Compare tells what changes when a device goes from before to after.
func Compare(before, after *Snapshot) (*Report, error) {
	if before.settings == nil && after.settings == nil {
		return nil, errors.New(
			"neither image has a netlayer layer; name one that netlayer built or published, or a spec")
	}
	written := compareViews(before.written, after.written)
	r := &Report{
		Networks:   written.Networks,
		Namespaces: written.Namespaces,
		Settings:   append([]Change{}, changes(path{}, before.described(after), after.described(before))...),
		Components: entries(before.components, after.components),
		Download:   download(before, after),
		Impacts: slices.Concat(kernelImpacts(before.kernelArgs, after.kernelArgs), policyImpacts(before, after),
			whereaboutsImpacts(before, after)),

		SpecSettings: append(written.Settings,
			changes(path{}, before.specSettings(after), after.specSettings(before))...),
	}
	slices.SortStableFunc(r.SpecSettings, func(a, b Change) int { return cmp.Compare(topKey(a), topKey(b)) })
	if before.template != nil || after.template != nil {
		if err := r.addSites(before, after); err != nil {
			return r, err
		}
	}
	if r.Sites == nil || r.Sites.Total == 0 {
		r.Impacts = append(r.Impacts, viewImpacts(before.written, after.written)...)
	}
	return r, nil
}

// topKey is the top-level key or table of the spec that a setting is in.
func topKey(setting Change) string {
	key, _, _ := strings.Cut(setting.SpecKey, ".")
	return key
}

func entries(before, after map[string]object) []Entry {
	list := []Entry{}
	for _, name := range allKeys(before, after) {
		was, existed := before[name]
		is, exists := after[name]
		entry := Entry{Name: name, Status: statusOf(existed, exists), Changes: []Change{}}
		entry.Changes = append(entry.Changes, changes(path{}, was.body, is.body)...)
		entry.Changes = append(entry.Changes, changes(path{json: "metadata"}, was.metadata, is.metadata)...)
		entry.Changes = append(entry.Changes, changes(path{}, was.health, is.health)...)
		if entry.Status != Changed || len(entry.Changes) > 0 {
			list = append(list, entry)
		}
	}
	return list
}

func statusOf(existed, exists bool) Status {
	switch {
	case !existed:
		return Added
	case !exists:
		return Removed
	}
	return Changed
}

func download(before, after *Snapshot) *Download {
	result := &Download{Layers: []Layer{}, Complete: before.isSpec == after.isSpec && before.base == after.base}
	blobs := after.blobs
	if before.isSpec {
		// A spec does not list its base's layers, so the other side's cannot be compared.
		blobs = slices.DeleteFunc(slices.Clone(blobs), func(blob image.Blob) bool { return blob.Group == "" })
		if len(blobs) == 0 && after.settings != nil {
			return nil
		}
	}
	present := slices.Clone(before.blobs)
	for _, blob := range blobs {
		if !slices.ContainsFunc(present, func(other image.Blob) bool { return sameBlob(blob, other) }) {
			present = append(present, blob)
			result.Bytes += blob.Size
			result.Layers = append(result.Layers, Layer{blob.Group, blob.Digest, blob.Size})
		}
	}
	return result
}

// sameBlob goes by the compressed digest, as a device does. Local storage keeps
// layers unpacked, so there only the content can tell.
func sameBlob(a, b image.Blob) bool {
	return a.Digest == b.Digest || a.Digest == b.DiffID || a.DiffID == b.Digest
}
