package check

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
)

// addForms lists each place under a shape that takes one value.
func addForms(forms map[string]site.Form, path string, s *shape) {
	switch {
	case s == nil:
	case s.kind == source.List:
		addForms(forms, path, s.item)
	case s.kind == source.Map:
		addForms(forms, path+".*", s.item)
		for key, inner := range s.keys {
			addForms(forms, path+"."+strings.ToLower(key), inner)
		}
	default:
		forms[path] = s.form
	}
}

func TestGeneratedFormsOfValues(t *testing.T) {
	forms := map[string]site.Form{}
	for key, s := range commonKeys.with(listKeys) {
		addForms(forms, "* "+strings.ToLower(key), s)
	}
	for name, plugin := range pluginTypes {
		for key, s := range plugin.keys {
			if commonKeys[key] != s {
				addForms(forms, name+" "+strings.ToLower(key), s)
			}
		}
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(forms)) {
		lines = append(lines, fmt.Sprintf("%q: %s", key, testenv.Value(json.Marshal(forms[key]))))
	}
	testenv.Golden(t, testenv.Repo(t, "internal/fleet/forms.json"), "{\n"+strings.Join(lines, ",\n")+"\n}\n")
}
