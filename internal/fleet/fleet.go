// Package fleet makes one template and one table of a spec whose networks hold values, and checks it for each site.
package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/sitetable"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Fleet is a spec and its NADs as an image holds them. A spec with no values is a template with no slots.
type Fleet struct {
	Template *site.Template
	// Table is nil if the spec has none. It has only the columns that the template uses.
	Table *site.Table

	spec *spec.Spec
	set  *nad.Set
	// names gives the template's spelling of each value, columns its place in the table, and defaults its node under
	// [values]. All three are by site.Key.
	names    map[string]string
	columns  map[string]int
	defaults map[string]*source.Field
	// slots has the slot of each node that holds a value, and places has them in the template's order.
	slots  map[*source.Node]*site.Slot
	places []place
	// metadata has that of each of the set's networks and namespaces, as it is baked.
	metadata map[*nad.Object]*source.Node
	// workloads are the indexes of the set's other objects that hold a value.
	workloads []int
	// unknown has each ${name} that is no value and is spelt like none.
	unknown  []string
	findings source.Findings
}

// place is a slot, and where the user wrote it.
type place struct {
	*site.Slot
	pos source.Position
	// unchecked says that no rule of pkg/check knows the slot's form.
	unchecked bool
}

// New never fails: Check reports what is wrong.
func New(s *spec.Spec, set *nad.Set) *Fleet {
	f := &Fleet{
		spec: s, set: set, names: map[string]string{}, columns: map[string]int{}, defaults: map[string]*source.Field{},
		slots: map[*source.Node]*site.Slot{}, metadata: map[*nad.Object]*source.Node{},
	}
	for name := range s.Values {
		f.defaults[site.Key(name)] = cmp.Or(s.Tree.Get("values").Field(name),
			&source.Field{Key: name, Value: &source.Node{Kind: source.String}})
	}
	if rows := s.Sites.Rows; rows != nil {
		for i, column := range rows.Columns {
			f.columns[site.Key(column.Name)] = i
		}
	}
	f.compile()
	if s.Sites.Rows != nil {
		f.Table = f.table()
	}
	return f
}

// PerSite reports whether a device must work out its own values.
func (f *Fleet) PerSite() bool { return len(f.Template.Names) > 0 || f.Table != nil }

// BakesTable reports whether the image holds Table.
func (f *Fleet) BakesTable() bool {
	return f.Table != nil && (f.spec.Sites.Bake == nil || *f.spec.Sites.Bake)
}

// table is sorted, so that the order of rows and columns changes nothing on a device.
func (f *Fleet) table() *site.Table {
	table := &site.Table{Sites: []site.Site{}}
	for _, row := range f.rows() {
		s := f.siteOf(&row)
		s.Devices = slices.SortedFunc(slices.Values(s.Devices), func(a, b site.Device) int {
			return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.Serial, b.Serial),
				cmp.Compare(a.MAC, b.MAC))
		})
		table.Sites = append(table.Sites, s)
	}
	slices.SortFunc(table.Sites, func(a, b site.Site) int { return cmp.Compare(a.Name, b.Name) })
	return table
}

func (f *Fleet) siteOf(row *sitetable.Site) site.Site {
	s := site.Site{Name: row.Name, Values: site.Values{}, Devices: row.Devices}
	for key, name := range f.names {
		if i, isColumn := f.columns[key]; isColumn && row.Cells[i].Text != "" {
			s.Values[name] = row.Cells[i].Text
		}
	}
	return s
}

// TriedFile is the file in findings about a value given to Trying.
const TriedFile = "--value"

// Trying returns a spec whose table has only the named site, with the values in place of its own.
// With a name that the table lacks, that is a device with no row.
func Trying(s *spec.Spec, siteName string, values map[string]string) *spec.Spec {
	rows := *cmp.Or(s.Sites.Rows, &sitetable.Table{})
	tried := sitetable.Site{Pos: source.Position{File: TriedFile}, Cells: make([]sitetable.Cell, len(rows.Columns))}
	if i := slices.IndexFunc(rows.Sites, func(row sitetable.Site) bool { return row.Name == siteName }); i >= 0 {
		tried = rows.Sites[i]
	}
	rows.Columns, tried.Cells = slices.Clone(rows.Columns), slices.Clone(tried.Cells)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		cell := sitetable.Cell{Text: values[name], Pos: source.Position{File: TriedFile}}
		i := slices.IndexFunc(rows.Columns, func(c sitetable.Column) bool { return site.Key(c.Name) == site.Key(name) })
		if i < 0 {
			rows.Columns = append(rows.Columns, sitetable.Column{Name: name, Pos: cell.Pos})
			tried.Cells = append(tried.Cells, cell)
		} else {
			tried.Cells[i] = cell
		}
	}
	rows.Sites = []sitetable.Site{tried}
	changed := *s
	changed.Sites.Rows = &rows
	return &changed
}
