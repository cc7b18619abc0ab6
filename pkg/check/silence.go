package check

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

var (
	ruleIgnore = source.Rule{
		Name: "ignore-invalid",
		Doc:  "A `netlayer:ignore` names no known rule, or an error that cannot be silenced.",
	}

	silenceRules = []source.Rule{ruleIgnore}
)

// ignoreMark starts a comment that silences rules, and is the JSON key that does.
const ignoreMark = "netlayer:ignore"

// silencer gathers the marks of all files.
type silencer struct {
	// places maps each silenced place to the mark that says so.
	places map[silence]source.Position
	baking bool
	// read holds the files whose comments have been read.
	read   map[string]bool
	faults source.Findings
}

func newSilencer(baking bool) *silencer {
	return &silencer{baking: baking, places: map[silence]source.Position{}, read: map[string]bool{}}
}

var (
	ownRuleNames = sync.OnceValue(func() map[string]bool { return namesOf(Rules()) })
	// ruleNames has the readers' rules too.
	ruleNames = sync.OnceValue(func() map[string]bool { return namesOf(rulesIn(ruleGroups())) })
	// fatalRuleNames are those whose errors leave nothing to bake.
	fatalRuleNames = sync.OnceValue(func() map[string]bool {
		return namesOf(objectRules, []source.Rule{ruleUnavailable, ruleOVNMapping})
	})
)

// canSilence keeps the readers' errors and, when baking, those about objects, as nothing sound can be made after them.
func (s *silencer) canSilence(f source.Finding) bool {
	return f.Severity != source.Error || ownRuleNames()[f.Rule] && (!s.baking || !fatalRuleNames()[f.Rule])
}

// silence is a rule at one place, or on a whole line if the column is 0.
type silence struct {
	rule string
	source.Position
}

// mark is one rule's name, where it is written.
type mark struct {
	rule string
	pos  source.Position
}

// apply drops the findings that are silenced, and adds those about the marks.
func (s *silencer) apply(files *source.Files, findings source.Findings) source.Findings {
	kept := s.without(files, findings)
	kept = append(kept, s.without(files, slices.Clone(s.faults))...)
	for _, f := range kept {
		if pos, marked := s.markOf(f); marked {
			kept = append(kept, ruleIgnore.Warnf(pos,
				"an error of %s cannot be silenced, as nothing sound could be built with it; mend it", f.Rule))
		}
	}
	return kept
}

// without drops the findings that are silenced.
func (s *silencer) without(files *source.Files, findings source.Findings) source.Findings {
	return slices.DeleteFunc(findings, func(f source.Finding) bool {
		s.readFile(files, f.File)
		_, marked := s.markOf(f)
		return marked && s.canSilence(f)
	})
}

func (s *silencer) markOf(f source.Finding) (pos source.Position, marked bool) {
	if pos, marked = s.places[silence{f.Rule, f.Position}]; !marked {
		pos, marked = s.places[silence{f.Rule, lineOf(f.Position)}]
	}
	return pos, marked
}

// readKeys finds the marks in JSON, each of which covers the object that holds it.
func (s *silencer) readKeys(node *source.Node) {
	if value := node.Get(ignoreMark); value != nil {
		names := value.Str()
		for _, item := range value.Items {
			names += " " + item.Str()
		}
		for _, m := range s.readMarks(names, value.Pos) {
			s.cover(m, node)
		}
	}
	for _, item := range node.Items {
		s.readKeys(item)
	}
	for _, field := range node.Fields {
		s.readKeys(field.Value)
	}
}

func (s *silencer) cover(m mark, node *source.Node) {
	s.places[silence{m.rule, node.Pos}] = m.pos
	for _, item := range node.Items {
		s.cover(m, item)
	}
	for _, field := range node.Fields {
		s.places[silence{m.rule, field.Pos}] = m.pos
		s.cover(m, field.Value)
	}
}

// readComments finds the marks in YAML and TOML, each of which covers its own
// line, or else the next, and whatever is nested under that.
func (s *silencer) readComments(file string, lines []string) {
	pending := map[string]source.Position{}
	for i, line := range lines {
		if before, names, found := strings.Cut(line, ignoreMark); found &&
			strings.HasSuffix(strings.TrimRight(before, " \t"), "#") {
			for _, m := range s.readMarks(names, source.Position{
				File: file, Line: i + 1, Column: utf8.RuneCountInString(before) + 1,
			}) {
				pending[m.rule] = m.pos
			}
		}
		if len(pending) == 0 || isBlankOrComment(line) {
			continue
		}
		for offset := range blockLength(lines[i:]) {
			for rule, pos := range pending {
				s.places[silence{rule, source.Position{File: file, Line: i + 1 + offset}}] = pos
			}
		}
		clear(pending)
	}
}

func isBlankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// blockLength counts the first line and those that belong under it.
func blockLength(lines []string) int {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	belongs := func(line string) bool { return indent(line) > indent(lines[0]) }
	if table := tableName(lines[0]); table != "" {
		belongs = func(line string) bool {
			return tableName(line) == "" || strings.HasPrefix(tableName(line), table+".")
		}
	}
	for i, line := range lines[1:] {
		if !isBlankOrComment(line) && !belongs(line) {
			return i + 1
		}
	}
	return len(lines)
}

// tableName is the name in a TOML table's header, and empty for any other line.
func tableName(line string) string {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimSpace(line)
	name := strings.Trim(line, "[] ")
	if !strings.HasPrefix(line, "[") || !strings.HasSuffix(line, "]") || strings.ContainsAny(name, "{=,:") {
		return ""
	}
	return name
}

// readMarks takes rules' names up to a --, after which comes the reason.
func (s *silencer) readMarks(text string, pos source.Position) []mark {
	text, _, _ = strings.Cut(text, "--")
	names := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(names) == 0 {
		s.warnf(pos, "this names no rule, so it silences nothing; add the name that a finding gives")
	}
	var marks []mark
	for _, name := range names {
		if ruleNames()[name] {
			marks = append(marks, mark{name, pos})
			continue
		}
		cure := "use the name that a finding gives, and put -- before a reason"
		if len(s.faults) < maxSuggestions {
			if near := suggest.Closest(name, slices.Sorted(maps.Keys(ruleNames()))); near != "" {
				cure = suggest.DidYouMean(near)
			}
		}
		s.warnf(pos, "there is no rule %q, so this silences nothing; %s", name, cure)
		break
	}
	return marks
}

// readObjects looks in every file that an object comes from.
func (s *silencer) readObjects(files *source.Files, set *nad.Set, from *spec.Spec) {
	if from != nil {
		s.readFile(files, from.File)
	}
	for _, n := range set.Networks {
		s.readFile(files, n.Tree.At().File)
		if n.ConfigTree != nil && strings.Contains(n.Config, ignoreMark) {
			s.readKeys(n.ConfigTree)
		}
	}
	for _, object := range slices.Concat(set.Namespaces, set.Others) {
		s.readFile(files, object.Tree.At().File)
	}
}

func (s *silencer) readFile(files *source.Files, name string) {
	if !s.read[name] {
		s.read[name] = true
		s.readComments(name, files.Lines(name))
	}
}

func (s *silencer) warnf(pos source.Position, format string, args ...any) {
	// A workload's marks are read again for each site.
	fault := ruleIgnore.Warnf(pos, format, args...)
	if len(s.faults) >= maxSuggestions || !slices.Contains(s.faults, fault) {
		s.faults = append(s.faults, fault)
	}
}
