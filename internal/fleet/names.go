package fleet

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/sitetable"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

func (f *Fleet) report(finding source.Finding) { f.findings = append(f.findings, finding) }

func (f *Fleet) refuseInKey(field source.Field) {
	if names := site.NamesIn(field.Key, f.spec.Declares); names != nil {
		f.report(ruleMisplaced.Errorf(field.Pos,
			"${%s} cannot stand in a key, as every site has the same keys; write the key out", names[0]))
	}
}

func (f *Fleet) refuseAsPlugin(node *source.Node) {
	f.refuse(node, "would decide which plugins are baked, and all sites share one image; "+
		"name the plugin, or give the sites that need another a spec of their own")
}

func (f *Fleet) refuse(node *source.Node, reason string) {
	name := site.NamesIn(node.Text, f.spec.Declares)[0]
	f.nameOf(name) // It is not unused as well.
	f.report(ruleMisplaced.Errorf(node.Pos, "${%s} %s", name, reason))
}

// refuseElsewhere covers the rest of the spec.
func (f *Fleet) refuseElsewhere() {
	for _, field := range f.spec.Tree.Fields {
		reason := "works in networks, uplinks, bridges and pools, but " + field.Key +
			" is the same for the whole image; write its text out"
		switch field.Key {
		case "network", "health":
			continue
		case "uplinks", "bridges", "sriov":
			for _, table := range field.Value.Fields {
				f.refuseInKey(table)
			}
			continue
		case "values":
			reason = "stays text in a default; put both values into the network, as in \"${net}.${host}\""
		}
		f.eachValue(field.Value, nil, func(node *source.Node, _ []string) { f.refuse(node, reason) })
	}
}

// checkUndeclared looks at each ${name} that stays as it is, which may be meant for another tool.
func (f *Fleet) checkUndeclared(node *source.Node) {
	for _, name := range site.NamesIn(node.Text, func(name string) bool { return !f.spec.Declares(name) }) {
		if base, _ := site.Modified(name); f.spec.Declares(base) {
			f.report(ruleMisplaced.Errorf(node.Pos, "${%s} would reach the device as it stands, as a value takes "+
				"nothing after its name; write ${%s}, with any default under [values]", name, base))
		} else if f.identifiesDevices(site.Key(name)) {
			f.report(ruleMisplaced.Errorf(node.Pos,
				"the column %s tells a device its row and is no value, as a site's devices share their networks; "+
					"add a column with another name", name))
		} else if near := suggest.Closest(name, f.declared()); near != "" {
			f.report(ruleMisspelt.Warnf(node.Pos, "there is no value %q, so this stays as it is written; %s",
				name, suggest.DidYouMean(near)))
		} else {
			f.unknown = append(f.unknown, name)
		}
	}
}

// dollarName matches $${name}, $(name), $name, and a ${name that nothing closes.
var dollarName = lazy.Regexp(`\$\$\{([^{}]+)\}|\$\((\w+)\)|\$(\w+)|\$\{(\w+)[^}]*$`)

// checkDollars finds a value that is written as Flux, kustomize or a shell would have it.
func (f *Fleet) checkDollars(node *source.Node) {
	if !strings.Contains(node.Text, "$") {
		return
	}
	for _, match := range dollarName().FindAllStringSubmatch(node.Text, -1) {
		switch name := strings.Join(match[1:], ""); {
		case !f.spec.Declares(name):
		case match[1] != "":
			f.report(ruleMisplaced.Errorf(node.Pos,
				"$$ is no escape here, so %s would give a $ and then the value; write ${%s}", match[0], name))
		default:
			f.report(ruleMisspelt.Warnf(node.Pos,
				"%s stays as it is written; for the value, write ${%s}", match[0], name))
		}
	}
}

// refuseInCells reports the first cell of each column that holds a ${name}, as a whole column often does.
func (f *Fleet) refuseInCells() {
	for key, i := range f.columns {
		if f.names[key] == "" {
			continue
		}
		for _, row := range f.rows() {
			if names := site.NamesIn(row.Cells[i].Text, f.spec.Declares); names != nil {
				f.report(ruleMisplaced.Errorf(row.Cells[i].Pos,
					"${%s} stays text in a cell; write it out, or put both values into the network, "+
						`as in "${net}.${host}"`, names[0]))
				break
			}
		}
	}
}

func (f *Fleet) identifiesDevices(key string) bool {
	i := slices.Index(site.DeviceColumns(), key)
	return i >= 0 && slices.ContainsFunc(f.rows(), func(row sitetable.Site) bool {
		return slices.ContainsFunc(row.Devices, func(d site.Device) bool { return d.Cells()[i] != "" })
	})
}

func (f *Fleet) rows() []sitetable.Site {
	if f.spec.Sites.Rows == nil {
		return nil
	}
	return f.spec.Sites.Rows.Sites
}

func (f *Fleet) declared() (names []string) {
	for _, field := range f.defaults {
		names = append(names, field.Key)
	}
	for key, i := range f.columns {
		if f.defaults[key] == nil {
			names = append(names, strings.ToLower(f.spec.Sites.Rows.Columns[i].Name))
		}
	}
	slices.Sort(names)
	return names
}

// checkUnused matters most for a misspelt header, with which every site would take the default.
func (f *Fleet) checkUnused() {
	for key, field := range f.defaults {
		if f.names[key] == "" {
			f.report(ruleUnused.Warnf(field.Pos,
				"nothing uses the value %q; write ${%s} where it belongs, or remove it", field.Key, field.Key))
		}
	}
	meant := slices.DeleteFunc(slices.Concat(site.DeviceColumns(), f.Template.Names), func(name string) bool {
		_, isColumn := f.columns[site.Key(name)]
		return isColumn || f.identifiesDevices(name)
	})
	for key, i := range f.columns {
		column := f.spec.Sites.Rows.Columns[i]
		isUnique := slices.ContainsFunc(f.spec.Sites.Unique, func(name string) bool { return site.Key(name) == key })
		if f.names[key] != "" || f.defaults[key] != nil || isUnique {
			continue
		}
		spelling := strings.ToLower(strings.Join(strings.Fields(column.Name), "_"))
		cure := "use it as ${" + spelling + "}, or start its header with # to keep it as a note"
		if i := slices.IndexFunc(meant, func(name string) bool {
			return strings.HasPrefix(key, site.Key(name)) || len(key) > 2 && strings.HasPrefix(site.Key(name), key) ||
				suggest.Closest(key, []string{name}) != ""
		}); i >= 0 {
			cure = "name it " + meant[i] + " if that is what it holds, or start its header with # to keep it as a note"
		} else if i := slices.IndexFunc(f.unknown, func(name string) bool {
			return strings.Contains(key, site.Key(name)) || strings.Contains(site.Key(name), key)
		}); i >= 0 {
			cure = "write ${" + spelling + "} in place of ${" + f.unknown[i] + "} if that is what it holds"
		}
		f.report(ruleUnused.Warnf(column.Pos, "nothing uses the column %q; %s", column.Name, cure))
	}
}

func (f *Fleet) checkUntyped(node *source.Node, name, key string) {
	i, isColumn := f.columns[site.Key(name)]
	asScalar := site.Slot{Text: "${cell}", Form: site.Form{Type: site.Scalar}}
	if isColumn && !slices.ContainsFunc(f.rows(), func(row sitetable.Site) bool {
		text, _ := asScalar.JSON(site.Values{"cell": row.Cells[i].Text})
		return text[0] == '"'
	}) {
		f.report(ruleUntyped.Warnf(node.Pos,
			"netlayer does not know the type of %q, so ${%s} goes in as a string; if the plugin wants another, "+
				"give the value a default of that type, or write it without quotes in a NAD file", key, name))
	}
}
