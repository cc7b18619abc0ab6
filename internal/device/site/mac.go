package site

import (
	"encoding/hex"
	"net"
	"strings"
	"unicode"
)

// ParseMAC takes twelve hex digits in groups of one size, and returns nil for anything else.
// net.ParseMAC knows only some of the spellings.
func ParseMAC(text string) net.HardwareAddr {
	groups := strings.FieldsFunc(text, func(r rune) bool {
		return r == ':' || r == '.' || unicode.IsSpace(r) || unicode.Is(unicode.Dash, r)
	})
	for i, group := range groups {
		// The BSDs and macOS print no leading zeros.
		if len(groups) == 6 && len(group) == 1 {
			groups[i] = "0" + group
		}
		if len(groups[i])*len(groups) != 12 || len(groups[i])%2 != 0 {
			return nil
		}
	}
	mac, err := hex.DecodeString(strings.Join(groups, ""))
	if err != nil || len(mac) == 0 {
		return nil
	}
	return mac
}
