package inputs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/report"
)

var inputExtensions = []string{".toml", ".lock", ".yaml", ".yml", ".csv", ".tsv"}

// CheckOutputFile refuses the path in a flag if it is a directory, or if writing it would overwrite an input.
func CheckOutputFile(flag, path string) error {
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.IsDir():
		return report.Usagef("%s needs a file, and %s is a directory", flag, path)
	case slices.Contains(inputExtensions, strings.ToLower(filepath.Ext(path))):
		return report.Usagef(
			"%s would overwrite %s, which is named like a spec, a lock, a manifest or a table; name another file",
			flag, path)
	}
	return nil
}
