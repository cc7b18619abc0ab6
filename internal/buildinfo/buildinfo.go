// Package buildinfo tells which netlayer this is.
package buildinfo

import "runtime/debug"

// version is set by the Makefile's linker flags.
var version string

// Version is the release, the module version, or "devel".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
