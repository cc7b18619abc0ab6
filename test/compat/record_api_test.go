package compat

import (
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/exp/apidiff"

	"github.com/netlayer/netlayer/internal/testenv"
)

// recordAPI keeps the API of the checkout in dir as Go source, which unlike export data every later Go reads.
func (r release) recordAPI(t *testing.T, dir string) {
	api, imports := loadAPI(t, dir, testenv.BuildTags)
	text := formatAPI(api)
	for _, change := range apidiff.ModuleChanges(parseAPI(t, text, imports), api).Changes {
		t.Errorf("formatAPI loses part of the API: %s", change.Message)
	}
	testenv.WriteFile(t, r.path(apiFile), text)
}

func formatAPI(api *apidiff.Module) string {
	archive := &txtar.Archive{Comment: []byte("The release's exported declarations. Generated; do not edit.\n")}
	for _, pkg := range api.Packages {
		archive.Files = append(archive.Files, txtar.File{Name: pkg.Path(), Data: formatPackage(pkg)})
	}
	return string(txtar.Format(archive))
}

// declarations writes one package's source, and notes what that must import.
type declarations struct {
	strings.Builder
	pkg     *types.Package
	imports map[string]bool
}

func formatPackage(pkg *types.Package) []byte {
	d := &declarations{pkg: pkg, imports: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			d.declare(object)
		}
	}
	head := "package " + pkg.Name() + "\n"
	for _, path := range slices.Sorted(maps.Keys(d.imports)) {
		head += fmt.Sprintf("import %q\n", path)
	}
	return testenv.Value(format.Source([]byte(head + d.String())))
}

func (d *declarations) spell(typ types.Type) string {
	return types.TypeString(typ, func(other *types.Package) string {
		if other == d.pkg {
			return ""
		}
		d.imports[other.Path()] = true
		return other.Name()
	})
}

func (d *declarations) declare(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		typ := d.spell(object.Type())
		if strings.HasPrefix(typ, "untyped ") {
			typ = ""
		}
		fmt.Fprintf(d, "const %s %s = %s\n", object.Name(), typ, object.Val().ExactString())
	case *types.Var:
		fmt.Fprintf(d, "var %s %s\n", object.Name(), d.spell(object.Type()))
	case *types.Func:
		receiver := ""
		if object.Signature().Recv() != nil {
			receiver = "(" + d.spell(object.Signature().Recv().Type()) + ")"
		}
		fmt.Fprintf(d, "func %s %s%s\n", receiver, object.Name(), strings.TrimPrefix(d.spell(object.Type()), "func"))
	case *types.TypeName:
		d.declareType(object.Type())
	}
}

func (d *declarations) declareType(typ types.Type) {
	switch typ := typ.(type) {
	case *types.Alias:
		fmt.Fprintf(d, "type %s = %s\n", d.spell(typ), d.spell(typ.Rhs()))
	case *types.Named:
		if fields, ok := typ.Underlying().(*types.Struct); ok {
			fmt.Fprintf(d, "type %s struct {\n%s}\n", d.spell(typ), d.fields(fields))
		} else {
			fmt.Fprintf(d, "type %s %s\n", d.spell(typ), d.spell(typ.Underlying()))
		}
		for method := range typ.Methods() {
			if method.Exported() {
				d.declare(method)
			}
		}
	}
}

// fields keeps of the unexported ones only whether they forbid ==.
func (d *declarations) fields(fields *types.Struct) string {
	var exported, hidden string
	for field := range fields.Fields() {
		switch {
		case field.Exported() && field.Embedded():
			exported += d.spell(field.Type()) + "\n"
		case field.Exported():
			exported += field.Name() + " " + d.spell(field.Type()) + "\n"
		case !types.Comparable(field.Type()):
			hidden = "_ [0]func()\n"
		}
	}
	return exported + hidden
}
