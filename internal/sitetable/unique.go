package sitetable

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

// CheckUnique reports each site whose value in Columns[column] an earlier site has, in any spelling.
// The defaults are by site.Key.
func (t *Table) CheckUnique(column int, defaults map[string]string) source.Findings {
	var r report
	name := t.Columns[column].Name
	standard := defaults[site.Key(name)]
	owners := make(map[string]*Site, len(t.Sites))
	for i := range t.Sites {
		s := &t.Sites[i]
		cell := s.Cells[column]
		value := canonical(cmp.Or(cell.Text, standard))
		if owner := owners[value]; owner != nil {
			r.errorf(ruleUnique, cell.Pos, "site %s, column %s: %s must be unique, but site %s has %s on line %d; "+
				"give each site its own", quoted(s.Name), quoted(name), describe(cell, standard),
				quoted(owner.Name), describe(owner.Cells[column], standard), owner.Cells[column].Pos.Line)
		} else if value != "" {
			owners[value] = s
		}
	}
	return r.result()
}

// canonical is the same for all spellings of a number, an address or a text.
func canonical(value string) string {
	if prefix, err := netip.ParsePrefix(value); err == nil {
		return prefix.Addr().Unmap().String()
	}
	if address, err := netip.ParseAddr(value); err == nil {
		return address.Unmap().String()
	}
	if mac := site.ParseMAC(value); mac != nil {
		// Bare, as twelve digits may be a number too.
		value = strings.ReplaceAll(mac.String(), ":", "")
	}
	if digits := strings.TrimPrefix(value, "+"); digits != "" && strings.Trim(digits, "0123456789") == "" {
		return cmp.Or(strings.TrimLeft(digits, "0"), "0")
	}
	return fold(value)
}
