package inputs

import (
	"maps"
	"runtime"
	"slices"

	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/spec"
)

// ParseArch accepts the names that Go and containers use, and those of uname and RPM. "" is this machine's.
func ParseArch(name string) (string, error) {
	switch name {
	case "amd64", "x86_64":
		return "amd64", nil
	case "arm64", "aarch64":
		return "arm64", nil
	case "":
		return ParseArch(runtime.GOARCH)
	}
	return "", report.Usagef("cannot build for %q; --arch takes amd64 or arm64", name)
}

// ParseArchList is ParseArch for each name, sorted and without duplicates.
func ParseArchList(names []string) ([]string, error) {
	var architectures []string
	for _, name := range names {
		arch, err := ParseArch(name)
		if err != nil {
			return nil, err
		}
		architectures = append(architectures, arch)
	}
	slices.Sort(architectures)
	return slices.Compact(architectures), nil
}

// LockedArchitectures are those that the lock pins, or all if it is nil.
func LockedArchitectures(lock *spec.Lock) []string {
	if lock == nil || len(lock.Assets) == 0 {
		return cniassets.Architectures()
	}
	pins := slices.Collect(maps.Values(lock.Assets))
	return slices.DeleteFunc(cniassets.Architectures(), func(arch string) bool {
		return !slices.ContainsFunc(pins, func(pin spec.LockedAsset) bool { return pin.SHA256[arch] != nil })
	})
}
