package sitetable

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/lazy"
)

// identity is a folded cell of one of identityColumns, or the first label of a hostname that has a domain.
type identity struct{ column, text string }

const firstLabel = "first label"

// readDevice leaves out each identity that is unsound or taken.
func (r *reader) readDevice(name Cell, next row) site.Device {
	if !slices.ContainsFunc(r.identityAt, func(at int) bool { return next.cell(at).Text != "" }) {
		r.readBareRow(name, next)
		return site.Device{}
	}
	var texts [3]string
	repeated := false
	for i, parse := range []func(string) (text, problem string){parseHostname, parseSerial, parseMAC} {
		at := r.identityAt[i]
		cell := next.cell(at)
		if cell.Text == "" || !r.checkCell(name.Text, at, cell) {
			continue
		}
		text, problem := parse(cell.Text)
		if problem != "" {
			r.errorf(ruleIdentity, cell.Pos, "site %s, column %s: %s %s",
				quoted(name.Text), r.column(at), quoted(cell.Text), problem)
		} else if earlier, taken := r.list(identity{identityColumns[i], fold(text)}, cell); !taken {
			texts[i] = text
		} else if !repeated {
			repeated = true
			r.errorf(ruleDeviceTwice, cell.Pos, "site %s, column %s: %s fits the same device as %s on line %d; "+
				"list each device once",
				quoted(name.Text), r.column(at), quoted(cell.Text), quoted(earlier.Text), earlier.Pos.Line)
		}
	}
	return site.Device{Hostname: texts[0], Serial: texts[1], MAC: texts[2]}
}

// list records an identity, unless site.Table.Matches would fit one device to it and to an earlier cell.
func (r *reader) list(id identity, cell Cell) (earlier Cell, taken bool) {
	own, rivals := []identity{id}, []identity{id}
	if id.column == site.HostnameColumn {
		if short, _, hasDomain := strings.Cut(id.text, "."); hasDomain {
			own, rivals = append(own, identity{firstLabel, short}), append(rivals, identity{id.column, short})
		} else {
			rivals = append(rivals, identity{firstLabel, short})
		}
	}
	for _, rival := range rivals {
		if earlier, taken = r.listed[rival]; taken {
			return earlier, true
		}
	}
	for _, key := range own {
		r.listed[key] = cell
	}
	return Cell{}, false
}

// readBareRow takes a row with no identity, which can repeat another only as a whole.
func (r *reader) readBareRow(name Cell, next row) {
	var whole strings.Builder
	for _, cell := range next.cells {
		whole.WriteString(cell.Text + "\x00")
	}
	if line, seen := r.bareRows[whole.String()]; seen {
		r.errorf(ruleDeviceTwice, name.Pos, "this row of site %s repeats line %d; remove one", quoted(name.Text), line)
		return
	}
	r.bareRows[whole.String()] = name.Pos.Line
	r.bare = append(r.bare, name)
}

// maxHostnameLength is the kernel's.
const maxHostnameLength = 64

var (
	hostnameForm = lazy.Regexp(`^[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?)*$`)
	exponentForm = lazy.Regexp(`^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$`)
)

const mangled = "is what a spreadsheet makes of a long number; format the column as text and enter it again"

func parseHostname(cell string) (text, problem string) {
	text = strings.TrimSuffix(cell, ".")
	short, _, _ := strings.Cut(text, ".")
	switch {
	case strings.EqualFold(short, "localhost"):
		return "", "is the name of every device that has none; write the device's own, or use its serial or mac"
	case net.ParseIP(text) != nil:
		return "", "is an address; write the name that `hostname` prints on the device"
	case len(text) > maxHostnameLength || !hostnameForm().MatchString(text):
		return "", fmt.Sprintf("is not a hostname; write up to %d letters, digits, dots and inner hyphens",
			maxHostnameLength)
	}
	return text, ""
}

// placeholders are what firmware reports for a serial that the maker did not set, by their letters and digits.
var placeholders = []string{
	"tobefilledbyoem", "defaultstring", "default", "systemserialnumber", "chassisserialnumber", "baseboardserialnumber",
	"serialnumber", "notspecified", "notapplicable", "notavailable", "none", "na", "unknown", "invalid", "oem", "empty",
	"123456789", "0123456789", "1234567890",
}

func parseSerial(cell string) (text, problem string) {
	plain := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, cell)
	switch {
	case exponentForm().MatchString(cell):
		return "", mangled
	case slices.Contains(placeholders, plain) || strings.Trim(plain, "0") == "":
		return "", "is a placeholder that many devices share; leave the cell empty, and use the hostname or mac"
	}
	return cell, ""
}

func parseMAC(cell string) (text, problem string) {
	mac := site.ParseMAC(cell)
	switch {
	case exponentForm().MatchString(cell):
		return "", mangled
	case mac == nil && len(cell) < 12 && strings.Trim(cell, "0123456789") == "":
		return "", "is too short for a MAC address; if a spreadsheet dropped its leading zeros, write it with colons"
	case mac == nil:
		return "", "is not a MAC address; write one of six bytes, such as 52:54:00:12:34:56"
	case slices.Max(mac) == 0:
		return "", "is no interface's address; write one that `ip link` prints on the device"
	case mac[0]&1 != 0:
		return "", "is a multicast address, which no interface has; write one that `ip link` prints on the device"
	}
	return mac.String(), ""
}
