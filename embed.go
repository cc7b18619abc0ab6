// Package netlayer holds the source of netlayer-node and the device plugin, so that
// an installed netlayer can build them for any architecture with no checkout.
package netlayer

import (
	"embed"
	"io/fs"
)

//go:embed go.mod go.sum LICENSE cmd/netlayer-node internal/node internal/device
//go:embed cmd/netlayer-device-plugin internal/deviceplugin
var nodeSource embed.FS

// NodeSource is the part of this module that netlayer-node and the device plugin are built from.
func NodeSource() fs.FS { return nodeSource }
