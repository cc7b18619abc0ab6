// Package layers holds the features that a layer may have: a directory of static files for each,
// and one entry in Features.
package layers

import "embed"

// FS holds FEATURE/usr/…, and sandbox.conf, which is appended to each service.
// A path with @UNIT@ stands for one file for each unit of the layer's platform. In a file:
//
//	@PLATFORM@           is that platform's title
//	@NODE_UNITS@         are the units of all runtimes and platforms
//	@DATASTORE_UNITS@    are those that may start again on other cluster data
//	@DEVICE_PLUGIN_DIR@  is where the kubelet meets device plugins
//
//go:embed all:*
var FS embed.FS
