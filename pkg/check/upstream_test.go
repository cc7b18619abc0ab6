package check

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/source"
)

// upstreamStructs names the struct that each plugin decodes its config into, by directory and type.
var upstreamStructs = map[string][2]string{
	"bandwidth":   {"meta/bandwidth", "PluginConf"},
	"bridge":      {"main/bridge", "NetConf"},
	"dhcp":        {"ipam/dhcp", "IPAMConfig"},
	"dummy":       {"main/dummy", "types.NetConf"},
	"firewall":    {"meta/firewall", "FirewallNetConf"},
	"host-device": {"main/host-device", "NetConf"},
	"host-local":  {"ipam/host-local/backend/allocator", "IPAMConfig"},
	"ipvlan":      {"main/ipvlan", "NetConf"},
	"loopback":    {"main/loopback", "types.NetConf"},
	"macvlan":     {"main/macvlan", "NetConf"},
	"portmap":     {"meta/portmap", "PortMapConf"},
	"ptp":         {"main/ptp", "NetConf"},
	"sbr":         {"meta/sbr", "PluginConf"},
	"static":      {"ipam/static", "IPAMConfig"},
	"tap":         {"main/tap", "NetConf"},
	"tuning":      {"meta/tuning", "TuningConf"},
	"vlan":        {"main/vlan", "NetConf"},
	"vrf":         {"meta/vrf", "VRFNetConf"},
}

// goPackage is the types of a directory of upstream source, and its text.
type goPackage struct {
	types map[string]ast.Expr
	text  string
	// cni is the package that upstream imports as types.
	cni *goPackage
}

func readPackage(t *testing.T, dir string, cni *goPackage) *goPackage {
	p := &goPackage{types: map[string]ast.Expr{}}
	p.cni = cmp.Or(cni, p)
	names, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, name := range slices.DeleteFunc(names, func(name string) bool {
		return strings.HasSuffix(name, "_test.go")
	}) {
		text := testenv.ReadFile(t, name)
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		p.text += text
		for node := range ast.Preorder(file) {
			if declared, isType := node.(*ast.TypeSpec); isType {
				p.types[declared.Name.Name] = declared.Type
			}
		}
	}
	return p
}

// describe records the JSON kind of every key under a Go type, by its path.
func (p *goPackage) describe(kinds map[string]source.Kind, path string, expr ast.Expr) {
	switch expr := expr.(type) {
	case *ast.StarExpr:
		p.describe(kinds, path, expr.X)
	case *ast.ArrayType:
		kinds[path] = source.List
		p.describe(kinds, path+"[]", expr.Elt)
	case *ast.MapType:
		kinds[path] = source.Map
		p.describe(kinds, path+"[]", expr.Value)
	case *ast.StructType:
		kinds[path] = source.Map
		for _, field := range expr.Fields.List {
			if len(field.Names) == 0 {
				p.describe(kinds, path, field.Type)
			} else if field.Tag != nil {
				key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
				if !slices.Contains([]string{"-", "prevResult", "cni.dev/valid-attachments"}, key) {
					p.describe(kinds, path+"."+key, field.Type)
				}
			}
		}
	default:
		p.describeNamed(kinds, path, types.ExprString(expr))
	}
}

func (p *goPackage) describeNamed(kinds map[string]source.Kind, path, name string) {
	_, foreign, isForeign := strings.Cut(name, "types.")
	switch {
	case slices.Contains([]string{"string", "net.IP", "IPNet"}, name):
		kinds[path] = source.String
	case name == "bool":
		kinds[path] = source.Bool
	case strings.HasPrefix(strings.TrimPrefix(name, "u"), "int"):
		kinds[path] = source.Number
	case isForeign:
		// Route decodes itself through route.
		p.cni.describeNamed(kinds, path, strings.Replace(foreign, "Route", "route", 1))
	case p.types[name] != nil:
		p.describe(kinds, path, p.types[name])
	default:
		kinds[path] = source.Null
	}
}

// describeShape is describe for the table. Below a value that the table leaves open, it takes upstream's word.
func describeShape(kinds, upstream map[string]source.Kind, path string, s *shape) {
	kinds[path] = s.kind
	for key, value := range s.keys {
		describeShape(kinds, upstream, path+"."+key, value)
	}
	if s.item != nil {
		describeShape(kinds, upstream, path+"[]", s.item)
	}
	if s == anyObject {
		delete(kinds, path)
		for key, kind := range upstream {
			if key == path && kind == source.Map || strings.HasPrefix(key, path+".") {
				kinds[key] = kind
			}
		}
	}
}

func compareKeys(t *testing.T, name string, upstream map[string]source.Kind) {
	table := map[string]source.Kind{}
	describeShape(table, upstream, "", objectOf(pluginTypes[name].keys))
	if changes := gocmp.Diff(table, upstream); changes != "" {
		t.Errorf("the keys of %s differ (-table +upstream):\n%s", name, changes)
	}
}

func TestTableMatchesThePinnedSource(t *testing.T) {
	pin := testenv.PinnedPlugins(t)
	library := testenv.Required(t, pin, "github.com/containernetworking/cni")
	plugins, cniDir := testenv.ModuleDir(t, pin), testenv.ModuleDir(t, library)
	cni := readPackage(t, filepath.Join(cniDir, "pkg/types"), nil)

	if all := `PluginSupports("` + strings.Join(cniVersions, `", "`) +
		`")`; !strings.Contains(readPackage(t, filepath.Join(cniDir, "pkg/version"), nil).text, all) {
		t.Errorf("%s does not have the versions %v", library, cniVersions)
	}
	for _, name := range cniassets.ReferencePlugins() {
		if pluginTypes[name] == nil {
			t.Fatalf("%s is not in the table", name)
		}
		p, upstream := readPackage(t, filepath.Join(plugins, "plugins", upstreamStructs[name][0]), cni),
			map[string]source.Kind{}
		p.describeNamed(upstream, "", upstreamStructs[name][1])
		compareKeys(t, name, upstream)

		since := ""
		if match := regexp.MustCompile(`VersionsStartingFrom\("(.+?)"\)`).FindStringSubmatch(p.text); match != nil {
			since = match[1]
		}
		if since != pluginTypes[name].OldestVersion {
			t.Errorf("%s takes cniVersion from %q, and the table says %q", name, since, pluginTypes[name].OldestVersion)
		}
		directory := map[cniconf.Role]string{
			cniconf.Main: "main/", cniconf.Standalone: "main/", cniconf.Meta: "meta/", cniconf.Addresses: "ipam/",
		}
		if !strings.HasPrefix(upstreamStructs[name][0], directory[pluginTypes[name].Role]) {
			t.Errorf("the role of %s does not fit its directory", name)
		}
	}

	whereabouts := readPackage(t,
		filepath.Join(testenv.ModuleDir(t, testenv.PinnedWhereabouts(t)), "pkg/types"), cni)
	upstream := map[string]source.Kind{}
	whereabouts.describeNamed(upstream, "", "IPAMConfigAlias")
	compareKeys(t, "whereabouts", upstream)
}
