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
		specChanges(old.Specs, updated.Specs),
		baseChanges(old, updated),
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

func specChanges(old, updated []string) (lines []string) {
	byName := func(specs []string) map[string]string {
		set := map[string]string{}
		for _, entry := range specs {
			set[entry] = entry
		}
		return set
	}
	was, is := byName(old), byName(updated)
	for _, entry := range allKeys(was, is) {
		lines = append(lines, pinChange("spec", was[entry], is[entry])...)
	}
	return lines
}

// baseChanges pairs the bases by name, unless each lock has but one.
func baseChanges(old, updated *spec.Lock) (lines []string) {
	pin := func(lock *spec.Lock, name string) string {
		if digest := lock.BaseDigest(name); digest != "" {
			return joinWords(name, digest)
		}
		return ""
	}
	if len(old.Bases)+len(updated.Bases) == 0 {
		return pinChange("base", pin(old, old.Base.Name), pin(updated, updated.Base.Name))
	}
	names := append(allKeys(old.Bases, updated.Bases), old.Base.Name, updated.Base.Name)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		lines = append(lines, pinChange("base", pin(old, name), pin(updated, name))...)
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
