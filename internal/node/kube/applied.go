package kube

import (
	"encoding/json"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
)

// HasApplied reports whether an Apply of these labels and annotations would leave the object's as they are.
func (m Metadata) HasApplied(want device.Metadata) bool {
	for _, entry := range m.ManagedFields {
		if entry.Manager != FieldManager || entry.Operation != "Apply" {
			continue
		}
		var owned struct {
			Metadata struct {
				Labels      map[string]struct{} `json:"f:labels"`
				Annotations map[string]struct{} `json:"f:annotations"`
			} `json:"f:metadata"`
		}
		return json.Unmarshal(entry.Fields, &owned) == nil &&
			isApplied(want.Labels, m.Labels, owned.Metadata.Labels) &&
			isApplied(want.Annotations, m.Annotations, owned.Metadata.Annotations)
	}
	return len(want.Labels)+len(want.Annotations) == 0
}

// isApplied wants us to own just the wanted keys, since an Apply removes any other that we own.
func isApplied(want, live map[string]string, owned map[string]struct{}) bool {
	delete(owned, ".") // It stands for the map itself.
	for field := range owned {
		key := strings.TrimPrefix(field, "f:")
		if value, wanted := want[key]; !wanted || live[key] != value {
			return false
		}
	}
	return len(owned) == len(want)
}
