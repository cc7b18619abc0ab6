package site

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Slot is a place whose text, such as "lan.${vlan}", holds values.
type Slot struct {
	// Key names the place in messages.
	Key  string `json:"key"`
	Text string `json:"text"`
	// Names are the values in Text.
	Names []string `json:"names"`
	Form
}

// Form is what a place takes. The build has every rule to judge a value by, but a device has only this.
type Form struct {
	Type Type `json:"type,omitempty"`
	// Min and Max bound a Number, unless both are 0.
	Min int64 `json:"min,omitempty"`
	Max int64 `json:"max,omitempty"`
	// Choices, if set, are all that a Text may be, beside empty.
	Choices []string `json:"choices,omitempty"`
}

// Type says how a slot is written as JSON, and what it must look like.
type Type string

// The types. All from Address on are written as a Text is.
const (
	Text    Type = ""
	Number  Type = "number"
	MTU     Type = "mtu"
	Boolean Type = "boolean"
	// Scalar is a number, true or false if it reads as one, and else a Text.
	Scalar Type = "scalar"

	Address    Type = "address"
	Prefix     Type = "prefix"
	MAC        Type = "mac"
	MACPattern Type = "mac-pattern"
	LinkName   Type = "link"
	ObjectName Type = "name"
	Label      Type = "label"
	Resource   Type = "resource"

	// Range is whereabouts': a subnet, or FIRST-LAST/LENGTH.
	Range           Type = "range"
	AddressOrPrefix Type = "address-or-prefix"
)

// ValueError is a slot that its values do not fit.
type ValueError struct {
	Slot *Slot
	// Text is the slot with its values filled in, and Want says what it must be.
	Text, Want string
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("%s cannot be %q; write %s", e.Slot.Key, e.Text, e.Want)
}

// JSON fills in the values, which must all be there, and gives one JSON value.
func (s *Slot) JSON(values Values) (string, *ValueError) {
	text := values.Fill(s.Text)
	switch s.Type {
	case Number, MTU:
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return "", &ValueError{s, text, "a whole number, in digits only"}
		}
		return strconv.FormatInt(number, 10), nil
	case Boolean:
		// Spreadsheets write TRUE, and people yes.
		switch strings.ToLower(text) {
		case "true", "yes":
			return "true", nil
		case "false", "no":
			return "false", nil
		}
		return "", &ValueError{s, text, "true or false"}
	case MAC, MACPattern:
		if mac := ParseMAC(text); mac != nil {
			text = mac.String()
		}
	case Scalar:
		if lower := strings.ToLower(text); lower == "true" || lower == "false" {
			return lower, nil
		}
		if _, err := strconv.ParseFloat(text, 64); err == nil && json.Valid([]byte(text)) {
			return text, nil
		}
	}
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted), nil
}

// Missing lists the slot's values that are not there.
func (s *Slot) Missing(values Values) (names []string) {
	for _, name := range s.Names {
		if _, known := values[name]; !known {
			names = append(names, name)
		}
	}
	return names
}

// Check judges a slot by its whole form. One that lacks a value passes.
func (s *Slot) Check(values Values) *ValueError {
	if s.Missing(values) != nil {
		return nil
	}
	if _, err := s.JSON(values); err != nil {
		return err
	}
	text := values.Fill(s.Text)
	if want := s.unmet(text, values); want != "" {
		return &ValueError{s, text, want}
	}
	return nil
}

// unmet says what the text should be, and is empty if it is that.
func (s *Slot) unmet(text string, values Values) string {
	number, _ := strconv.ParseInt(text, 10, 64)
	switch {
	case s.Type == Number && (s.Min != 0 || s.Max != 0) && (number < s.Min || number > s.Max):
		return fmt.Sprintf("a number from %d to %d", s.Min, s.Max)
	case s.Type == MTU && number != 0 && (number < MinMTU || number > MaxMTU):
		return fmt.Sprintf("a number from %d to %d", MinMTU, MaxMTU)
	case s.Type == Prefix && !isPrefix(text):
		return "an address with a prefix length, such as 192.0.2.5/24"
	case s.Type == ObjectName && (!isName(text, "-.", 253) || text != strings.ToLower(text)):
		return "a name of lower-case letters, digits and inner hyphens"
	case text == "":
		// Plugins take an empty text for one that is not set.
	case s.Choices != nil && !slices.Contains(s.Choices, text):
		return "one of " + strings.Join(s.Choices, ", ")
	case s.Type == Address && net.ParseIP(text) == nil:
		return "an address with no prefix length, such as 192.0.2.1"
	case s.Type == AddressOrPrefix && net.ParseIP(text) == nil && !isPrefix(text):
		return "one address, with or without a prefix length"
	case s.Type == Range && !isRange(text):
		return RangeForm
	case s.Type == MAC && !isUnicastMAC(text):
		return "a unicast MAC address, such as 02:00:00:00:00:01"
	case s.Type == Label && !isName(text, "-._", 63):
		return "up to 63 letters, digits, and inner '-', '_' and '.'"
	case s.Type == Resource && !IsResourceName(text):
		return ResourceNameForm
	case s.Type == LinkName:
		return s.unmetByLink(text, values)
	}
	return ""
}

func (s *Slot) unmetByLink(text string, values Values) string {
	if len(text) > MaxLinkNameLength || strings.ContainsAny(text, "/:") || strings.ContainsFunc(text, unicode.IsSpace) {
		return "an interface name of up to 15 characters, with no slash, colon or space"
	}
	// In lan.${vlan}, the value is a VLAN.
	if last := s.Names[len(s.Names)-1]; strings.HasSuffix(s.Text, ".${"+last+"}") {
		id := values[last]
		if vlan, _ := strconv.Atoi(id); vlan < 1 || vlan > MaxVLAN || strconv.Itoa(vlan) != id {
			return fmt.Sprintf("a VLAN from 1 to %d after the dot", MaxVLAN)
		}
	}
	return ""
}

// The kernel's limits.
const (
	MaxLinkNameLength = 15
	MinMTU            = 68
	MaxMTU            = 65535
	MaxVLAN           = 4094
)

// EthernetMTU is what a link has until it is given another.
const EthernetMTU = 1500

// MaxVFs keeps a PF's description, at 296 bytes for each VF, within the 64 KiB that Go's netlink library reads.
// Past that, neither netlayer nor a CNI plugin can list the node's interfaces.
const MaxVFs = 200

func isPrefix(text string) bool {
	_, _, err := net.ParseCIDR(text)
	return err == nil
}

// RangeForm says what a Range is.
const RangeForm = "a subnet, or FIRST-LAST/LENGTH such as 192.0.2.10-192.0.2.50/24"

func isRange(text string) bool {
	first, rest, cut := strings.Cut(text, "-")
	return isPrefix(text) || cut && net.ParseIP(first) != nil && isPrefix(rest)
}

func isUnicastMAC(text string) bool {
	mac := ParseMAC(text)
	return mac != nil && mac[0]&1 == 0 && slices.Max(mac) != 0
}

// isName is true of ASCII letters and digits with joiners between them.
func isName(text, joiners string, maxLength int) bool {
	return text != "" && len(text) <= maxLength && strings.Trim(text, joiners) == text &&
		!strings.ContainsFunc(text, func(r rune) bool {
			return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) &&
				!strings.ContainsRune(joiners, r)
		})
}
