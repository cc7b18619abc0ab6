// Package netlayer holds the source of netlayer-node, so that an installed
// netlayer can build it for any architecture with no checkout.
package netlayer

import (
	"embed"
	"io/fs"
)

//go:embed go.mod go.sum LICENSE cmd/netlayer-node internal/node internal/device
var nodeSource embed.FS

// NodeSource is the part of this module that netlayer-node is built from.
func NodeSource() fs.FS { return nodeSource }
