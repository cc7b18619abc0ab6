package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/pkg/spec"
)

// Locks gives a line for each pin that differs. old is nil for the first lock.
func Locks(old, updated *spec.Lock) []string {
	old = cmp.Or(old, &spec.Lock{})
	lines := slices.Concat(
		pinChange("base", joinWords(old.Base.Name, old.Base.Digest), joinWords(updated.Base.Name, updated.Base.Digest)),
		pinChange("go", old.Go, updated.Go),
	)
	for _, name := range allKeys(old.Assets, updated.Assets) {
		was, is := old.Assets[name], updated.Assets[name]
		if changed := pinChange(name, describePin(was), describePin(is)); changed != nil {
			lines = append(lines, changed...)
			continue
		}
		for _, arch := range allKeys(was.SHA256, is.SHA256) {
			for _, binary := range allKeys(was.SHA256[arch], is.SHA256[arch]) {
				what := binary + " for " + arch
				lines = append(lines, pinChange(what, was.SHA256[arch][binary], is.SHA256[arch][binary])...)
			}
		}
	}
	return lines
}

func pinChange(what, was, is string) []string {
	switch {
	case was == is:
		return nil
	case was == "":
		return []string{fmt.Sprintf("added   %s: %s", what, is)}
	case is == "":
		return []string{fmt.Sprintf("removed %s: %s", what, was)}
	}
	return []string{fmt.Sprintf("moved   %s: %s -> %s", what, was, is)}
}

func describePin(pin spec.LockedAsset) string {
	if pin.Source == "default" {
		return joinWords(pin.Module, pin.Version, pin.Digest, pin.Go)
	}
	return joinWords(pin.Source, pin.Digest)
}

func joinWords(all ...string) string { return strings.TrimSpace(strings.Join(all, " ")) }
