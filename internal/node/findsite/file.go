package findsite

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
)

const (
	valuesKey = "values"
	// maxNesting guards the TOML parser, whose memory grows with the square of the depth.
	maxNesting = 500
)

// place is a line of a site file, or with line 0 the whole file.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return p.file + ":" + strconv.Itoa(p.line)
}

func (p place) problem(kind host.SiteProblemKind, format string, args ...any) *host.SiteProblem {
	cure := "correct the file, and run netlayer-node apply"
	if p.file == credentialName {
		cure = "correct the credential, and reboot"
	}
	return &host.SiteProblem{Kind: kind, Message: p.String() + ": " + fmt.Sprintf(format, args...), Cure: cure}
}

func (p place) bad(format string, args ...any) *host.SiteProblem {
	return p.problem(host.BadSiteFile, format, args...)
}

// setting is a text that a site file gives.
type setting struct {
	text string
	place
}

// settings are what the site files say, by the names in the template. site.NameValue has the site's name.
type settings struct {
	values   map[string]setting
	warnings []string
}

// entry is a key of a site file.
type entry struct {
	key   string
	value toml.Primitive
	place
}

// file is a site file while it is read.
type file struct {
	settings
	name     string
	template *site.Template
	meta     toml.MetaData
}

// readSettings lays each source over those before it.
func readSettings(template *site.Template, sources ...host.SiteSource) (settings, *host.SiteProblem) {
	all := settings{values: map[string]setting{}}
	for _, source := range sources {
		f := file{settings: settings{values: map[string]setting{}}, name: source.Name, template: template}
		problem := f.read(source)
		if all.warnings = append(all.warnings, f.warnings...); problem != nil {
			return all, problem
		}
		maps.Copy(all.values, f.values)
	}
	return all, nil
}

func (f *file) read(source host.SiteSource) *host.SiteProblem {
	if source.Failure != "" {
		return place{file: f.name}.bad("cannot be read: %s", source.Failure)
	}
	if line := tooDeep(string(source.Text)); line != 0 {
		return place{f.name, line}.bad("too many dots or braces for a site file; the limit is %d", maxNesting)
	}
	var top map[string]toml.Primitive
	var err error
	if f.meta, err = toml.Decode(string(source.Text), &top); err != nil {
		syntax, _ := errors.AsType[toml.ParseError](err)
		return place{f.name, lineOf(syntax, source.Text)}.bad("this is not TOML: %s",
			strings.Map(printable, cmp.Or(syntax.Message, err.Error())))
	}
	for _, e := range f.entries(top) {
		var problem *host.SiteProblem
		switch _, isValue := f.template.Find(e.key); {
		case site.Key(e.key) == site.NameValue:
			problem = f.set(site.NameValue, e)
		case site.Key(e.key) == valuesKey:
			problem = f.readValues(e)
		case isValue:
			f.warn(e, "the key %q is ignored; a value belongs under [values]")
		default:
			f.warn(e, "this image knows no key %q, so it is ignored")
		}
		if problem != nil {
			return problem
		}
	}
	return nil
}

// tooDeep gives the line at which keys may nest too deep, or 0. Braces may span lines, and a dotted key cannot.
func tooDeep(text string) int {
	braces := 0
	for i, line := range strings.Split(text, "\n") {
		dots := strings.Count(line, ".")
		if braces += strings.Count(line, "{"); strings.Contains(line, "{") {
			braces += dots
		}
		if max(braces, dots) > maxNesting {
			return i + 1
		}
	}
	return 0
}

// lineOf goes by the error's offset, as the parser's own count is one ahead at the end of a line.
func lineOf(syntax toml.ParseError, text []byte) int {
	rest := strings.TrimPrefix(string(text), "\ufeff")
	return 1 + strings.Count(rest[:max(0, min(syntax.Position.Start, len(rest)))], "\n")
}

func printable(r rune) rune {
	if breaksText(r) {
		return ' '
	}
	return r
}

func breaksText(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) }

func (f *file) readValues(table entry) *host.SiteProblem {
	var values map[string]toml.Primitive
	if _, isTable := f.decode(table).(map[string]any); !isTable || f.meta.PrimitiveDecode(table.value, &values) != nil {
		return table.bad("values must be a table; write [values], and below it lines such as vlan = 120")
	}
	for _, e := range f.entries(values) {
		switch name, known := f.template.Find(e.key); {
		case site.Key(e.key) == site.NameValue:
			// To ignore it would leave the device at another site.
			return e.bad("the site is not named under [values]; move this line to the top of the file")
		case !known:
			f.warn(e, "this image uses no value %q, so it is ignored")
		default:
			if problem := f.set(name, e); problem != nil {
				return problem
			}
		}
	}
	return nil
}

func (f *file) set(name string, e entry) *host.SiteProblem {
	var text string
	switch value := f.decode(e).(type) {
	case string, int64, bool:
		text = fmt.Sprint(value)
	default:
		return e.bad("%s must be a text in quotes, a whole number, true or false", name)
	}
	if name == site.NameValue {
		text = strings.TrimSpace(text)
	}
	switch earlier, repeated := f.values[name]; {
	case repeated:
		return e.bad("%s is set on line %d too; remove one", name, earlier.line)
	case len(text) > site.MaxValueLength:
		return e.bad("%s is longer than %d bytes", name, site.MaxValueLength)
	case strings.ContainsFunc(text, breaksText):
		return e.bad("%s holds a line break or a control character; remove it", name)
	case name == site.NameValue && text == "":
		return e.bad("the site's name is empty; write one, or remove the line")
	}
	f.values[name] = setting{text, e.place}
	return nil
}

func (f *file) warn(e entry, format string) {
	f.warnings = append(f.warnings, e.String()+": "+fmt.Sprintf(format, e.key))
}

func (f *file) decode(e entry) (value any) {
	_ = f.meta.PrimitiveDecode(e.value, &value) // Anything fits.
	return value
}

// entries lists a table's keys in the order of their lines.
func (f *file) entries(table map[string]toml.Primitive) (entries []entry) {
	for key, value := range table {
		// The library tells a key's line only in an error.
		refusal, _ := errors.AsType[toml.ParseError](f.meta.PrimitiveDecode(value, &refuser{}))
		entries = append(entries, entry{key, value, place{f.name, refusal.Position.Line}})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(a.line-b.line, cmp.Compare(a.key, b.key)) })
	return entries
}

type refuser struct{}

func (*refuser) UnmarshalTOML(any) error { return errors.ErrUnsupported }
