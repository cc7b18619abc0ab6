package cli

import "runtime/debug"

// version is set by the Makefile's linker flags.
var version string

// releaseVersion is the release, the module version, or "devel".
func releaseVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
