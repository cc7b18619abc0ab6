package spec

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// nodeDecoder is a type that does not follow its struct tags alone.
type nodeDecoder interface {
	decodeNode(key string, node *source.Node) source.Findings
}

// decode fills target from node by the json and enum tags. Unlike a TOML decoder it
// reports every fault with its place, and leaves a faulty value at zero. key is
// the dotted name that messages use.
func decode(key string, node *source.Node, target reflect.Value) source.Findings {
	if custom, ok := target.Addr().Interface().(nodeDecoder); ok {
		return custom.decodeNode(key, node)
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		return decode(key, node, target.Elem())
	}
	if findings := expectKind(key, node, target.Type()); findings != nil {
		return findings
	}
	var findings source.Findings
	switch target.Kind() {
	case reflect.String:
		target.SetString(node.Text)
	case reflect.Bool:
		target.SetBool(node.Text == "true")
	case reflect.Int:
		number, err := strconv.ParseInt(node.Text, 10, 32)
		if err != nil {
			return source.Findings{ruleValueType.Errorf(node.Pos, "%s takes a whole number below 2^31, not %s",
				key, node.Text)}
		}
		target.SetInt(number)
	case reflect.Slice:
		for _, item := range node.Items {
			element := reflect.New(target.Type().Elem()).Elem()
			faults := decode(key, item, element)
			if faults == nil || item.Kind == source.Map && element.Kind() == reflect.Struct {
				target.Set(reflect.Append(target, element))
			}
			findings = append(findings, faults...)
		}
	case reflect.Map:
		if unnamed := unnamedTable(key, node, target.Type()); unnamed != nil {
			return unnamed
		}
		target.Set(reflect.MakeMap(target.Type()))
		for _, field := range node.Fields {
			element := reflect.New(target.Type().Elem()).Elem()
			findings = append(findings, decode(key+"."+field.Key, field.Value, element)...)
			target.SetMapIndex(reflect.ValueOf(field.Key).Convert(target.Type().Key()), element)
		}
	case reflect.Struct:
		findings = decodeFields(key, node.Fields, target)
	}
	return findings
}

func kindOf(t reflect.Type) source.Kind {
	switch t.Kind() {
	case reflect.String:
		return source.String
	case reflect.Bool:
		return source.Bool
	case reflect.Int:
		return source.Number
	case reflect.Slice:
		return source.List
	default:
		return source.Map
	}
}

func expectKind(key string, node *source.Node, t reflect.Type) source.Findings {
	want := kindOf(t)
	if node.Kind == want {
		return nil
	}
	if node.Kind == source.Null {
		// The reader has reported a value that it could not represent.
		return source.Findings{}
	}
	cure := ""
	switch {
	case want == source.List && node.Kind == source.Map:
		cure = fmt.Sprintf("; write [[%s]], with two brackets", key)
	case want == source.List && node.Kind == source.String && strings.Contains(node.Text, ","):
		cure = fmt.Sprintf("; write [%s]", quoteEach(node.Text))
	case want == source.List:
		cure = fmt.Sprintf("; write [%s]", node.JSON())
	case t == reflect.TypeFor[Bond]():
		cure = `; write bond = { ports = ["a", "b"] }`
	case hasNamedTables(t) && node.Kind == source.List:
		cure = fmt.Sprintf("; write [%s.NAME], with one bracket", key)
	case want == source.Map && node.Kind == source.List:
		cure = fmt.Sprintf("; write [%s], with one bracket", key)
	case want == source.String && node.Text != "":
		cure = "; put it in double quotes"
	case want != source.Map && node.Kind == source.String:
		cure = "; write it without quotes"
	}
	return source.Findings{ruleValueType.Errorf(node.Pos, "%s takes %s, not %s%s", key, want, node.Kind, cure)}
}

func decodeFields(table string, fields []source.Field, target reflect.Value) source.Findings {
	var findings source.Findings
	known := keysOf(target.Type())
	for _, field := range fields {
		index := slices.Index(known, field.Key)
		if index < 0 {
			findings = append(findings, unknownKey(table, field, target.Type()))
			continue
		}
		key := strings.TrimPrefix(table+"."+field.Key, ".")
		declared := taggedFields(target.Type())[index]
		if allowed := allowedValues(key, declared); allowed != nil && !slices.Contains(allowed, field.Value.Text) {
			cure := choiceCure(target.Type(), field, allowed)
			if cure != "" || field.Value.Kind == source.String {
				findings = append(findings, ruleValue.Errorf(field.Value.Pos, "%s cannot be %q; %s",
					key, field.Value.Text, cmp.Or(cure, suggest.Cure(field.Value.Text, allowed))))
				continue
			}
		}
		findings = append(findings, decode(key, field.Value, target.FieldByIndex(declared.Index))...)
	}
	return findings
}

// allowedValues is nil for a key that takes any value.
func allowedValues(key string, declared reflect.StructField) []string {
	switch enum := declared.Tag.Get("enum"); {
	case enum != "":
		return strings.Split(enum, ",")
	case key == "platform":
		return platform.Names()
	case key == "runtime":
		return platform.RuntimeNames()
	}
	return nil
}

func unknownKey(table string, field source.Field, t reflect.Type) source.Finding {
	cure := cmp.Or(keyCure(t, field.Key), suggest.Cure(field.Key, keysOf(t)))
	if t == reflect.TypeFor[Spec]() {
		for _, inner := range taggedFields(t) {
			if inner.Type.Kind() != reflect.Struct {
				continue
			}
			if ours := ourSpelling(inner.Type, field.Key); ours == field.Key {
				cure = fmt.Sprintf("it belongs under [%s]", keyOf(inner))
			} else if ours != "" && inner.Type == reflect.TypeFor[Multus]() {
				cure = fmt.Sprintf("write %s under [%s]", ours, keyOf(inner))
			}
		}
	} else if slices.Contains(keysOf(reflect.TypeFor[Spec]()), field.Key) {
		cure = aboveTables
	}
	if table == "" {
		return ruleUnknownKey.Errorf(field.Pos, "unknown key %q; %s", field.Key, cure)
	}
	return ruleUnknownKey.Errorf(field.Pos, "unknown key %q in [%s]; %s", field.Key, table, cure)
}

const aboveTables = "a top-level key must stand above the first [table]"

// fieldsByType holds the results of taggedFields, which every table of every spec asks for.
var fieldsByType sync.Map

// taggedFields returns a slice that is shared.
func taggedFields(t reflect.Type) []reflect.StructField {
	if fields, known := fieldsByType.Load(t); known {
		return fields.([]reflect.StructField)
	}
	fields := slices.DeleteFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool {
		return keyOf(field) == "" || keyOf(field) == "-"
	})
	fieldsByType.Store(t, fields)
	return fields
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

func keysOf(t reflect.Type) []string {
	var keys []string
	for _, field := range taggedFields(t) {
		keys = append(keys, keyOf(field))
	}
	return keys
}

func (p *Path) decodeNode(key string, node *source.Node) source.Findings {
	if findings := expectKind(key, node, reflect.TypeFor[Path]()); findings != nil {
		return findings
	}
	if node.Text == "" {
		return source.Findings{ruleValue.Errorf(node.Pos, `%s has an empty path; write "." for the spec's directory`,
			key)}
	}
	*p = Path(besideFile(node.Pos.File, node.Text))
	return checkOneMeaning(node.Pos, node.Text)
}

// decodeNode splits netlayer's keys from the plugin's.
func (n *Network) decodeNode(key string, node *source.Node) source.Findings {
	t := reflect.TypeFor[Network]()
	if findings := expectKind(key, node, t); findings != nil {
		return findings
	}
	n.Tree, n.Config = node, &source.Node{Kind: source.Map, Pos: node.Pos}
	var findings source.Findings
	var own []source.Field
	for _, field := range node.Fields {
		// Plugins have keys that are close to "name", such as "mac", so only its case is mended.
		meant := suggest.Closest(field.Key, keysOf(t)[1:])
		switch {
		case meant != "" || strings.EqualFold(field.Key, "name"):
			own = append(own, field)
		case isMisplacedSpecKey(field):
			findings = append(findings,
				ruleUnknownKey.Errorf(field.Pos, "%q is not a key of [[network]]; %s", field.Key, aboveTables))
		default:
			n.Config.Fields = append(n.Config.Fields, field)
		}
	}
	findings = append(findings, decodeFields(key, own, reflect.ValueOf(n).Elem())...)
	if node.Get("name") == nil {
		findings = append(findings, ruleMissingKey.Errorf(node.Pos, `the network has no name; add name = "..."`))
	}
	return findings
}

// isMisplacedSpecKey spots a top-level key that TOML has put into the table above it.
func isMisplacedSpecKey(field source.Field) bool {
	if field.Key == "plugins" {
		return len(field.Value.Items) > 0 && field.Value.Items[0].Kind == source.String
	}
	return slices.Contains([]string{"extends", "base", "platform", "runtime", "manifests", "blueprint"}, field.Key)
}
