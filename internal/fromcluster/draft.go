package fromcluster

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/source"
)

// maxTables is the room for [[network]] tables. It leaves half of what a spec may hold for edits.
const maxTables = 512 << 10

// Draft is a cluster's NADs as files.
type Draft struct {
	// Spec is the spec's part below its name and base.
	Spec string
	// Beside are the other files, by their paths.
	Beside map[string]string
	// Notes say what went where, and what is left to the user, each on a line.
	Notes []string
}

// sorting holds the NADs by where they go.
type sorting struct {
	tables, manifests, leftOut []string
	tableBytes                 int
	// reasons name those that are left out.
	reasons []string
	// marks are the keys that were dropped.
	marks map[string]bool
	// plugins are those that any NAD runs, each with whether a baked one does.
	plugins map[string]bool
}

// Draft writes the NADs for a spec at path.
func (c *Cluster) Draft(ctx context.Context, path string) (*Draft, error) {
	s := &sorting{marks: map[string]bool{}, plugins: map[string]bool{}}
	for _, n := range c.NADs {
		if err := s.add(ctx, n); err != nil {
			return nil, err
		}
	}
	d := &Draft{Beside: map[string]string{}}
	stem := strings.TrimSuffix(path, filepath.Ext(path))
	d.note("Read %s from the cluster %q.", report.Count(len(c.NADs), "NAD"), c.Context)
	d.note("Wrote %s, with %s.", path, report.Count(len(s.tables), "[[network]] table"))
	d.addPlatform(c.Platform, c.Runtime)
	d.addManifests(stem+".nads.yaml", s.manifests)
	d.addLeftOut(stem+".left-out.yaml", s.leftOut, s.reasons)
	d.addPlugins(s.plugins)
	if len(s.marks) > 0 {
		d.note("Dropped the marks by which a tool would take a baked NAD for its own: %s.",
			strings.Join(slices.Sorted(maps.Keys(s.marks)), ", "))
	}
	for _, table := range s.tables {
		d.Spec += "\n" + table
	}
	for name, content := range d.Beside {
		if len(content) > source.MaxFileSize {
			return nil, fmt.Errorf("%s would be larger than %d MiB, which is the limit; read a part with --namespace",
				name, source.MaxFileSize>>20)
		}
	}
	return d, nil
}

func (s *sorting) add(ctx context.Context, n NAD) error {
	object, err := withoutMarks(ctx, n)
	if err != nil {
		return err
	}
	reason := whyNotOurs(n)
	config, _ := cniconf.Parse(n.Spec.Config) // The check reports text that is not JSON.
	for _, name := range config.Binaries() {
		s.plugins[name] = s.plugins[name] || reason == ""
	}
	if reason != "" {
		s.leftOut = append(s.leftOut, asManifest(object, comment("Left out, as %s.", reason)))
		s.reasons = append(s.reasons, n.id()+": "+reason)
		return nil
	}
	s.addMarks(n.Metadata.Metadata, object.Metadata)
	table, whyNot := asTable(ctx, object)
	if whyNot == "" && s.tableBytes+len(table) > maxTables {
		whyNot = "the spec is full"
	}
	if whyNot != "" {
		s.manifests = append(s.manifests, asManifest(object, comment("Not in the spec, as %s.", whyNot)))
	} else {
		s.tables, s.tableBytes = append(s.tables, table), s.tableBytes+len(table)
	}
	return nil
}

func (s *sorting) addMarks(live, kept device.Metadata) {
	for _, pair := range [][2]map[string]string{{live.Labels, kept.Labels}, {live.Annotations, kept.Annotations}} {
		for key := range pair[0] {
			if _, isKept := pair[1][key]; !isKept {
				s.marks[key] = true
			}
		}
	}
}

func (d *Draft) note(format string, args ...any) {
	d.Notes = append(d.Notes, report.Inert(fmt.Sprintf(format, args...)))
}

func (d *Draft) addPlatform(on *platform.Platform, runtime platform.Runtime) {
	choices := strings.Join(platform.Names(), ", ")
	if on == nil {
		d.Spec += "\n" + comment("The cluster did not show its platform. Set one of %s.", choices) +
			comment("platform = %q", platform.All[0].Name)
		d.note("Could not tell the platform. Unless your devices run %s, set platform to one of %s.",
			platform.All[0].Title, strings.Join(platform.Names()[1:], ", "))
		return
	}
	d.Spec += fmt.Sprintf("\n%splatform = %q\n", comment("As in the cluster. It may be one of %s.", choices), on.Name)
	switch {
	case runtime == "":
		d.Spec += comment("The nodes did not show one runtime. The default is %s.", on.Runtimes[0]) +
			comment("runtime = %q", on.Runtimes[1])
		d.note("The platform is %s. Could not tell the runtime: unless your devices run %s, set runtime.",
			on.Title, on.Runtimes[0])
	case len(on.Runtimes) > 1:
		d.Spec += fmt.Sprintf("runtime = %q\n", runtime)
		d.note("The platform is %s, with %s.", on.Title, runtime)
	default:
		d.note("The platform is %s.", on.Title)
	}
}

func (d *Draft) addManifests(path string, documents []string) {
	if len(documents) == 0 {
		return
	}
	d.Beside[path] = strings.Join(documents, "")
	d.Spec += fmt.Sprintf("\n%smanifests = [%s]\n",
		comment("The NADs that a [[network]] cannot say exactly."), quote(filepath.Base(path)))
	d.note("Wrote %s, which the spec bakes too, with %s that a [[network]] cannot say exactly.",
		path, report.Count(len(documents), "NAD"))
}

// maxNamed is how many of the NADs that are left out are named on the terminal. Their file has all.
const maxNamed = 20

func (d *Draft) addLeftOut(path string, documents, reasons []string) {
	if len(documents) == 0 {
		return
	}
	count := report.Count(len(documents), "NAD")
	d.Beside[path] = comment("These NADs are not baked, and stay in the cluster as they are. Once nothing else") +
		comment("writes one, you can move it to a file that the spec lists in manifests.") +
		strings.Join(documents, "")
	d.Spec += "\n" + comment("Not baked: %s of the cluster, in %s.", count, filepath.Base(path))
	d.note("Wrote %s, which is not baked, with %s left to the cluster:", path, count)
	for _, reason := range reasons[:min(len(reasons), maxNamed)] {
		d.note("  %s", reason)
	}
	if len(reasons) > maxNamed {
		d.note("  and %d more", len(reasons)-maxNamed)
	}
}

// addPlugins also serves the NADs that are left out, as their plugins came with the earlier Multus.
func (d *Draft) addPlugins(plugins map[string]bool) {
	var listed, missing []string
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		isReference := cniassets.IsReference(name)
		switch {
		case name == cniconf.Whereabouts, isReference && !plugins[name] && !cniconf.Lookup(name).Default:
			listed = append(listed, quote(name))
		case !isReference && name != cniconf.OVNOverlay:
			missing = append(missing, name)
		}
	}
	if len(listed) > 0 {
		d.Spec += fmt.Sprintf("\n%splugins = [%s]\n",
			comment("The cluster's NADs need these too."), strings.Join(listed, ", "))
	}
	if len(missing) == 0 {
		return
	}
	d.Spec += "\n" + comment("netlayer does not have these plugins. Unless something else installs them,") +
		comment("give each its table, with a path, an image or a module.")
	for _, name := range missing {
		d.Spec += comment("[assets.%s]", tomlKey(name))
	}
	d.note("These plugins each need an [assets.NAME] table, unless something else installs them: %s.",
		strings.Join(missing, ", "))
}
