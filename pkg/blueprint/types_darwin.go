//go:build !cgo

package blueprint

// osbuild's package does not compile for macOS without cgo, as a release is built.
// These are the parts of its types that netlayer writes.
type (
	document struct {
		Name        string         `toml:"name,omitempty"`
		Description string         `toml:"description,omitempty"`
		Version     string         `toml:"version,omitempty"`
		Packages    []packageEntry `toml:"packages"`
	}
	packageEntry struct {
		Name    string `toml:"name"`
		Version string `toml:"version,omitempty"`
	}
)
