package device

import "strings"

// SplitSelection takes one item of the networks annotation's short form, [NAMESPACE/]NAME[@INTERFACE].
func SplitSelection(item string) (namespace, name, ifName string) {
	namespace, rest, qualified := strings.Cut(item, "/")
	if !qualified {
		namespace, rest = "", item
	}
	name, ifName, _ = strings.Cut(rest, "@")
	return strings.TrimSpace(namespace), strings.TrimSpace(name), strings.TrimSpace(ifName)
}
