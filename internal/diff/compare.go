package diff

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/source"
)

// Report is what changes from one snapshot to another. Its lists are sorted and never nil.
type Report struct {
	Networks   []Entry  `json:"networks"`
	Namespaces []Entry  `json:"namespaces"`
	Settings   []Change `json:"settings"`
	Components []Entry  `json:"components"`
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
}

// Change is one key that differs. Old is nil for a new key, and New for one that goes.
type Change struct {
	// Key is a path such as plugins[0].ipam.subnet.
	Key string          `json:"key"`
	Old json.RawMessage `json:"old,omitempty"`
	New json.RawMessage `json:"new,omitempty"`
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
	oldSettings, newSettings := before.settings, after.settings
	if before.base != "" && after.base != "" {
		oldSettings = withKey(oldSettings, "base", &source.Node{Kind: source.String, Text: before.base})
		newSettings = withKey(newSettings, "base", &source.Node{Kind: source.String, Text: after.base})
	}
	return &Report{
		Networks:   entries(before.networks, after.networks),
		Namespaces: entries(before.namespaces, after.namespaces),
		Settings:   append([]Change{}, changes("", oldSettings, newSettings)...),
		Components: entries(before.components, after.components),
		Download:   download(before, after),
	}, nil
}

func entries(before, after map[string][]*source.Node) []Entry {
	list := []Entry{}
	for _, name := range allKeys(before, after) {
		entry := Entry{Name: name, Status: Changed, Changes: []Change{}}
		was, is := before[name], after[name]
		switch {
		case was == nil:
			entry.Status, was = Added, make([]*source.Node, len(is))
		case is == nil:
			entry.Status, is = Removed, make([]*source.Node, len(was))
		}
		for i := range was {
			entry.Changes = append(entry.Changes, changes("", was[i], is[i])...)
		}
		if entry.Status != Changed || len(entry.Changes) > 0 {
			list = append(list, entry)
		}
	}
	return list
}

func download(before, after *Snapshot) *Download {
	result := &Download{Layers: []Layer{}, Complete: before.base == after.base}
	blobs := after.blobs
	if before.base != "" {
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
