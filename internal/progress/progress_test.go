package progress

import (
	"errors"
	"regexp"
	"strings"
	"testing"
)

func TestPlainLinesOffATerminal(t *testing.T) {
	var out strings.Builder
	r := New(&out)
	failure := errors.New("failure")
	if err := r.Step("one", func() error { r.Printf("note %d", 1); return nil }); err != nil {
		t.Error(err)
	}
	if err := r.Step("two", func() error { return failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	if !regexp.MustCompile(`^one\nnote 1\none: done in [0-9.]+s\ntwo\n$`).MatchString(out.String()) {
		t.Errorf("got %q", &out)
	}
}

func TestTerminalLineFitsAndIsErased(t *testing.T) {
	var out strings.Builder
	r := &Reporter{out: &out, width: 12}
	_ = r.Step("a label that is too long", func() error { return errors.New("failure") })
	if got := out.String(); !strings.Contains(got, "s] a labe"+eraseLine) || !strings.HasSuffix(got, eraseLine) ||
		strings.Contains(got, "\n") {
		t.Errorf("got %q", got)
	}
}

func TestUsersTextStaysInertOnATerminal(t *testing.T) {
	var out strings.Builder
	r := &Reporter{out: &out, width: 80}
	_ = r.Step("a\x1b[31m\n::warning::x", func() error { return nil })
	if got := strings.ReplaceAll(out.String(), eraseLine, ""); strings.Contains(got, "\x1b") ||
		strings.Contains(got, "\n::") || !strings.Contains(got, `a\x1b[31m`) {
		t.Errorf("got %q", got)
	}
}
