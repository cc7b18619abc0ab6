package device

import (
	"strings"
	"testing"

	baked "github.com/netlayer/netlayer/internal/device"
)

func stored(config, version string) (object Object) {
	object.Spec.Config, object.Metadata.ResourceVersion = config, version
	return object
}

func TestAnUpdateMustDoWhatTheImageSaysAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*nadChange)
		want  string
	}{
		"right":       {func(*nadChange) {}, ""},
		"not changed": {func(c *nadChange) { c.after["default/changed"] = stored("old", "1") }, "not the image's"},
		"not added":   {func(c *nadChange) { delete(c.after, "default/added") }, "not the image's"},
		"not dropped": {func(c *nadChange) { c.after["default/dropped"] = stored("x", "1") }, "has left the image"},
		"rewritten":   {func(c *nadChange) { c.after["default/same"] = stored("x", "2") }, "was written"},
		"another's":   {func(c *nadChange) { delete(c.after, handMadeID) }, "is in no image"},
		"kept for a pod": {func(c *nadChange) {
			c.after["default/dropped"], c.kept = stored("x", "1"), []string{"default/dropped"}
		}, ""},
		"rewritten for another site": {func(c *nadChange) {
			c.after["default/same"], c.moved = stored("x", "2"), true
		}, ""},
		"rewritten by another server": {func(c *nadChange) {
			c.after["default/same"], c.shared = stored("x", "2"), true
		}, ""},
	} {
		change := nadChange{
			was: []baked.Object{nad("same", "x"), nad("changed", "old"), nad("dropped", "x")},
			is:  []baked.Object{nad("same", "x"), nad("changed", "new"), nad("added", "x")},
			before: map[string]Object{
				"default/same": stored("x", "1"), "default/changed": stored("old", "1"),
				"default/dropped": stored("x", "1"), handMadeID: stored("x", "1"),
			},
			after: map[string]Object{
				"default/same": stored("x", "1"), "default/changed": stored("new", "2"),
				"default/added": stored("x", "2"), handMadeID: stored("x", "1"),
			},
		}
		c.spoil(&change)
		if got := strings.Join(change.faults(), "; "); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
