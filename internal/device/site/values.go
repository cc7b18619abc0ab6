package site

import (
	"strings"
	"unicode"
)

// Values holds each value's text, by its name in Template.Names.
type Values map[string]string

// NameValue is the column that names a site, and the value that holds that name.
const NameValue = "site"

// MaxValueLength is the longest value, in bytes.
const MaxValueLength = 1024

// Key is the same for all spellings of a name: "Till IP" in a header is ${till_ip}.
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Expand replaces each ${name} for which lookup has a text. It makes one pass, so a ${name} in a value stays text.
func Expand(text string, lookup func(name string) (string, bool)) string {
	var out strings.Builder
	for {
		before, after, opened := strings.Cut(text, "${")
		name, rest, closed := strings.Cut(after, "}")
		if !opened || !closed {
			return out.String() + text
		}
		out.WriteString(before)
		if value, known := lookup(name); known {
			out.WriteString(value)
			text = rest
		} else {
			out.WriteString("${")
			text = after
		}
	}
}

// Fill puts the values into a text.
func (v Values) Fill(text string) string {
	return Expand(text, func(name string) (string, bool) {
		value, known := v[name]
		return value, known
	})
}

// NamesIn lists each ${name} of a text for which wanted is true.
func NamesIn(text string, wanted func(name string) bool) (names []string) {
	Expand(text, func(name string) (string, bool) {
		if !wanted(name) {
			return "", false
		}
		names = append(names, name)
		return "", true
	})
	return names
}

// Modified splits what a shell or Flux takes between ${ and }, such as vlan:=20, into the name and the rest.
func Modified(text string) (name, modifier string) {
	if i := strings.IndexAny(text, ":=?+,^/#%"); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}
