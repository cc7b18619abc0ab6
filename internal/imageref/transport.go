// Package imageref takes image names apart: registry references, and the names of containers-transports(5).
// It does not import containers/*, so any package can use it.
package imageref

import "strings"

// The transports that netlayer can read.
const (
	Registry      = "docker"
	Layout        = "oci"
	Archive       = "oci-archive"
	Storage       = "containers-storage"
	Dir           = "dir"
	DockerArchive = "docker-archive"
)

// RegistryPrefix may come before a registry reference.
const RegistryPrefix = Registry + "://"

// kind says what follows a transport in a name.
type kind int

const (
	other kind = iota + 1
	filePath
	storeName
)

var transports = map[string]kind{
	Registry:        other,
	Layout:          filePath,
	Archive:         filePath,
	Dir:             filePath,
	DockerArchive:   filePath,
	Storage:         storeName,
	"docker-daemon": storeName,
	"ostree":        other,
	"sif":           other,
	"tarball":       other,
	"atomic":        other,
}

// IsFile reports whether a transport is followed by the path of a file or directory.
func IsFile(transport string) bool { return transports[transport] == filePath }

// IsStore reports whether a transport is followed by a name in a container engine's local store.
func IsStore(transport string) bool { return transports[transport] == storeName }

// HasTransport reports whether name starts with a transport. Any other name is a registry reference.
func HasTransport(name string) bool {
	transport, _, found := strings.Cut(name, ":")
	return found && transports[transport] != 0
}

// SplitTransport returns the transport of a name, and the name within that transport.
func SplitTransport(name string) (transport, rest string) {
	if !HasTransport(name) {
		return Registry, name
	}
	transport, rest, _ = strings.Cut(name, ":")
	if transport == Registry {
		rest = strings.TrimPrefix(rest, "//")
	}
	return transport, rest
}

// SplitPath splits PATH[:TAG]. Both may hold colons, so a colon belongs to the path if an existing file or
// directory has it in its name.
func SplitPath(name string, exists func(path string) bool) (path, tag string) {
	first := strings.Index(name, ":")
	if first < 0 {
		return name, ""
	}
	existing := first
	for end := first + 1; end <= len(name); end++ {
		if (end == len(name) || name[end] == ':' || name[end] == '/') && exists(name[:end]) {
			existing = end
		}
	}
	rest, tag, _ := strings.Cut(name[existing:], ":")
	return name[:existing] + rest, tag
}
