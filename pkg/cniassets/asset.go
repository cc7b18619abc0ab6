// Package cniassets obtains, verifies and caches Multus, the CNI plugins and
// netlayer-node.
package cniassets

// Set is every binary of one layer, for one architecture.
type Set struct {
	// Arch is amd64 or arm64.
	Arch   string
	Multus Asset
	Node   Asset
	// Plugins starts with the reference plugins; the spec's own follow by name.
	Plugins []Asset
}

// Asset is the binaries of one project.
type Asset struct {
	Name     string
	Version  string
	Binaries []File
	Licenses []File
}

// File is a verified file in the cache. It is never written again.
type File struct {
	// Name is the name on the device. A licence's may hold folders.
	Name string
	Path string
	Size int64
	// SHA256 is the content's digest in hex.
	SHA256 string
}
