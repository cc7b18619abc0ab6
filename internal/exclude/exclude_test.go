package exclude_test

import (
	"testing"

	"github.com/netlayer/netlayer/internal/exclude"
)

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, path string
		want          bool
	}{
		{"old", "/r/a/old/f.yaml", true},
		{"old/", "/r/a/old/f.yaml", true},
		{"old", "/r/a/older/f.yaml", false},
		{"old", "/old/f.yaml", false},
		{"r", "/r/f.yaml", false},
		{"*.j2.yaml", "/r/a/f.j2.yaml", true},
		{"./old", "/r/old/f.yaml", true},
		{"./old", "/r/a/old/f.yaml", false},
		{"/old", "/r/old/f.yaml", true},
		{"/r/old", "/r/old/f.yaml", true},
		{"a/*/f.yaml", "/r/a/b/f.yaml", true},
		{"a/*/f.yaml", "/r/a/b/c/f.yaml", false},
		{"a/**/f.yaml", "/r/a/b/c/f.yaml", true},
		{"../s/{a,b}", "/s/b/f.yaml", true},
		{"", "/r/f.yaml", false},
		{"[a", "/r/[a", false},
	} {
		var list exclude.List
		if list.Add("/r", c.pattern); list.Has(c.path) != c.want {
			t.Errorf("%q matches %s: want %t", c.pattern, c.path, c.want)
		}
	}
}
