package vm

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func fieldFailures(t *testing.T) string {
	t.Helper()
	return testenv.ReadFile(t, testenv.Repo(t, "docs", "field-failures.md"))
}

func TestEveryFieldFailureIsInTheManual(t *testing.T) {
	page := fieldFailures(t)
	_, rows, _ := strings.Cut(testenv.ReadFile(t, testenv.Corpus(t, "field-failures.tsv")), "\n")
	for row := range strings.Lines(rows) {
		name, _, _ := strings.Cut(row, "\t")
		if !regexp.MustCompile(`(?m)^\| \[` + regexp.QuoteMeta(name) + "\\].*`Test").MatchString(page) {
			t.Errorf("no row names a test for %s", name)
		}
	}
}

func TestTheTestsOfFieldFailuresExist(t *testing.T) {
	sources := map[string]string{}
	err := filepath.WalkDir(testenv.Repo(t), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, "_test.go") {
			sources[filepath.Dir(path)] += testenv.ReadFile(t, path)
		}
		return err
	})
	named := regexp.MustCompile("`(Test[^`]+)`").FindAllStringSubmatch(fieldFailures(t), -1)
	if err != nil || len(named) == 0 {
		t.Fatalf("found %d names: %v", len(named), err)
	}
	for _, match := range named {
		found := false
		for _, source := range sources {
			found = found || declares(source, match[1])
		}
		if !found {
			t.Errorf("no package has %s", match[1])
		}
	}
}

// declares reports whether a package's source has the test's function and the name of each subtest.
func declares(source, test string) bool {
	names := strings.Split(test, "/")
	for _, subtest := range names[1:] {
		if !strings.Contains(source, strconv.Quote(subtest)) {
			return false
		}
	}
	return strings.Contains(source, "\nfunc "+names[0]+"(")
}
