// Package mapkeys lets two maps be compared key by key, in a fixed order.
package mapkeys

import (
	"maps"
	"slices"
)

// Union returns the keys of both maps, sorted and each once.
func Union[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
