package docs_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestTheManualStaysShort(t *testing.T) {
	const limit = 27000
	words := 0
	for _, page := range find(t, "README.md", "docs/*.md") {
		words += len(strings.Fields(testenv.ReadFile(t, page)))
	}
	if words >= limit {
		t.Errorf("the manual has %d words, as wc -w counts them; cut what repeats, to under %d", words, limit)
	}
}

// notRun matches a statement about the tests' limits, in text with single spaces. The active "does not run"
// is left out, as that describes the product.
var notRun = regexp.MustCompile(`(?i)\b(` + strings.Join([]string{
	`(is|are|was|were)(n't| not| never) (yet )?(run|booted|tried)`,
	`([a-z]+n't|not|never) (yet )?(been (run|booted|tried|tested)|tested)`,
	`(no|none|neither|nothing|only) [^.;|]{0,60}(was|were|has been|have been) (run|booted|tried|tested)`,
	`(not|never) run (on|in|by|under|against)`,
	`untested|untried|stand-ins?|(stands?|stood) in for|no test`,
	`tests? (do not|does not|never)|what is tested`,
}, "|") + `)\b`)

func TestOnlyTheTestingPageSaysWhatWasNotRun(t *testing.T) {
	for _, page := range pages(t) {
		text := testenv.ReadFile(t, page)
		if page == testenv.Repo(t, "README.md") {
			summary := regexp.MustCompile(`.*\(docs/testing\.md.*`).FindString(text)
			text = strings.Replace(text, summary, "", 1)
		}
		found := notRun.FindAllString(strings.Join(strings.Fields(text), " "), -1)
		if isHome := filepath.Base(page) == "testing.md"; isHome && len(found) == 0 {
			t.Errorf("%s does not say what was not run", page)
		} else if !isHome && len(found) > 0 {
			t.Errorf("%s has %q; say that in docs/testing.md, and link to it", page, found)
		}
	}
}
