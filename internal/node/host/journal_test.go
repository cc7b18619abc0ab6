package host

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWithoutJournal(t *testing.T) {
	var fallback strings.Builder
	Journal{Socket: filepath.Join(t.TempDir(), "absent"), Fallback: &fallback}.Write(JournalEntry{
		Pod: "default/web", Message: "attached",
	})
	if got, want := fallback.String(), "netlayer: pod default/web: attached\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNewlineStaysInItsField(t *testing.T) {
	if got, want := string(appendField(nil, "MESSAGE", "a\nB=c")),
		"MESSAGE\n\x05\x00\x00\x00\x00\x00\x00\x00a\nB=c\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
