package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/kargs"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

// KernelArgs are those that [host] asks for on an architecture, amd64 or arm64.
// It fails if that architecture lacks a size of huge page.
func (s *Spec) KernelArgs(arch string) ([]string, error) {
	pages := map[kargs.Size]int{}
	for _, key := range slices.Sorted(maps.Keys(s.Host.Hugepages)) {
		size, count := kargs.ParseSize(key), s.Host.Hugepages[key]
		if count <= 0 {
			continue
		}
		if !slices.Contains(kargs.Sizes(arch), size) {
			place := "host.hugepages"
			if field := s.Tree.Get("host", "hugepages").Field(key); field != nil {
				place = field.Pos.String()
			}
			return nil, fmt.Errorf(
				"%s: %s has no huge pages of %s; use %s, or give each architecture a spec of its own",
				place, arch, key, sizeList(arch))
		}
		pages[size] = count
	}
	return kargs.For(arch, s.Host.IOMMU, pages), nil
}

func sizeList(arch string) string {
	var names []string
	for _, size := range kargs.Sizes(arch) {
		names = append(names, size.String())
	}
	last := len(names) - 1
	if last < 1 {
		return "none"
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// validateHugepages allows one spelling of each size, since extends merges the table by its keys.
func (s *Spec) validateHugepages() (findings source.Findings) {
	table := s.Tree.Get("host", "hugepages")
	if table == nil {
		return nil
	}
	var earlier []kargs.Size
	for _, field := range table.Fields {
		size, count := kargs.ParseSize(field.Key), s.Host.Hugepages[field.Key]
		clash := slices.IndexFunc(earlier, func(other kargs.Size) bool { return !kargs.Coexist(size, other) })
		switch {
		case holdsName(field.Key): // refuseValuesInHost has reported it.
		case !kargs.Coexist(size, size):
			var choices []string
			for _, arch := range kargs.Architectures() {
				choices = append(choices, sizeList(arch)+" on "+arch)
			}
			findings = append(findings, ruleValue.Errorf(field.Pos,
				"%q is no size of a huge page; use %s", field.Key, strings.Join(choices, ", and ")))
		case field.Key != size.String() && table.Field(size.String()) != nil:
			findings = append(findings, ruleValue.Errorf(field.Pos,
				"%q and %q are one size; keep only %[2]q", field.Key, size))
		case field.Key != size.String():
			findings = append(findings, ruleValue.Errorf(field.Pos,
				"%q is not how the kernel's arguments spell that size; write %q", field.Key, size))
		case count < 0:
			findings = append(findings, ruleValue.Errorf(field.Value.Pos,
				"the kernel cannot reserve %d pages of %s; write how many you need, or 0 for none", count, size))
		case count == 0:
		case clash >= 0:
			findings = append(findings, ruleValue.Errorf(field.Pos,
				"no kernel has huge pages of both %s and %s, as they need different base pages; set one to 0",
				earlier[clash], size))
		default:
			earlier = append(earlier, size)
		}
	}
	return findings
}

// refuseValuesInHost replaces the findings about a ${name} in [host], whose cures would mislead.
func (s *Spec) refuseValuesInHost(findings source.Findings) source.Findings {
	refuse := func(pos source.Position, text string) {
		if holdsName(text) {
			findings = slices.DeleteFunc(findings, func(f source.Finding) bool { return f.Position == pos })
			findings = append(findings, ruleValue.Errorf(pos,
				"%q cannot stand in [host], which decides files that are baked for all sites; "+
					"write it out, or give the sites that differ a spec of their own", text))
		}
	}
	var walk func(*source.Node)
	walk = func(node *source.Node) {
		refuse(node.Pos, node.Str())
		for _, field := range node.Fields {
			refuse(field.Pos, field.Key)
			walk(field.Value)
		}
	}
	if host := s.Tree.Get("host"); host != nil {
		walk(host)
	}
	return findings
}

func holdsName(text string) bool { return site.NamesIn(text, func(string) bool { return true }) != nil }
