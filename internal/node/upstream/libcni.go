package upstream

var pluginMissing = libcni.declare("pkg/invoke/find.go", "failed to find plugin")

// IsPluginMissing reports whether Multus or a plugin did not find a binary that the config names.
func IsPluginMissing(text string) bool { return pluginMissing.in(text) }
