package layers

import (
	"slices"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestEachDirectoryIsOneFeature(t *testing.T) {
	var dirs, named []string
	for _, entry := range testenv.Value(FS.ReadDir(".")) {
		if entry.IsDir() {
			dirs = append(dirs, entry.Name())
		}
	}
	for _, feature := range Features {
		named = append(named, feature.Dir)
	}
	if slices.Sort(named); !slices.Equal(dirs, named) {
		t.Errorf("the directories are %q, and Features names %q", dirs, named)
	}
}
