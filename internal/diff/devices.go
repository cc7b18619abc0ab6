package diff

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
)

// DeviceChange is a row of a site that differs. Old is nil for one that the site gains, and New for one that it loses.
type DeviceChange struct {
	Old *site.Device `json:"old,omitempty"`
	New *site.Device `json:"new,omitempty"`
}

// Displaced is a device that the cells of its old row lead to no row, to another site's, or to several.
type Displaced struct {
	Device site.Device `json:"device"`
	From   string      `json:"from"`
	// To has the site of each row that the device matches.
	To []string `json:"to"`
}

// row is a device in a baked table.
type row struct {
	site   string
	device site.Device
}

// cell is a column of a device, and its folded text.
type cell struct{ column, text string }

func cellsOf(d site.Device) (cells []cell) {
	for i, text := range d.Cells() {
		if text != "" {
			cells = append(cells, cell{site.DeviceColumns()[i], foldName(text)})
		}
	}
	return cells
}

// rows are those that a device searches.
func (s *Snapshot) rows() (rows []row) {
	if !s.bakesTable {
		return nil
	}
	for _, each := range s.table.Sites {
		for _, d := range each.Devices {
			if d != (site.Device{}) {
				rows = append(rows, row{each.Name, d})
			}
		}
	}
	return rows
}

// rowIndex finds what site.Table.Matches does, without a pass over the table for each device.
type rowIndex map[cell][]int

func indexRows(rows []row) rowIndex {
	index := rowIndex{}
	for i, r := range rows {
		for _, c := range cellsOf(r.device) {
			index[c] = append(index[c], i)
		}
	}
	return index
}

func (index rowIndex) matches(d site.Device) []int {
	short, _, _ := strings.Cut(foldName(d.Hostname), ".")
	var found []int
	for _, c := range append(cellsOf(d), cell{site.HostnameColumn, short}) {
		found = append(found, index[c]...)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// compareDevices follows each device from its old row to its new one. The changes go by the site's folded name.
func compareDevices(before, after *Snapshot) (map[string][]DeviceChange, []Displaced) {
	bySite, displaced := map[string][]DeviceChange{}, []Displaced{}
	// A layer that is the same at every site looks for no row.
	if before.template == nil || after.template == nil {
		return bySite, displaced
	}
	add := func(name string, change DeviceChange) {
		bySite[foldName(name)] = append(bySite[foldName(name)], change)
	}
	rows := after.rows()
	index, kept := indexRows(rows), make([]bool, len(rows))
	for _, old := range before.rows() {
		found := index.matches(old.device)
		if len(found) == 1 && foldName(rows[found[0]].site) == foldName(old.site) {
			kept[found[0]] = true
			if is := rows[found[0]].device; !slices.Equal(cellsOf(old.device), cellsOf(is)) {
				add(old.site, DeviceChange{&old.device, &is})
			}
			continue
		}
		add(old.site, DeviceChange{Old: &old.device})
		to := []string{}
		for _, i := range found {
			to = append(to, rows[i].site)
		}
		displaced = append(displaced, Displaced{old.device, old.site, to})
	}
	for i, r := range rows {
		if !kept[i] {
			add(r.site, DeviceChange{New: &r.device})
		}
	}
	return bySite, displaced
}
