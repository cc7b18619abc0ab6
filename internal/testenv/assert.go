package testenv

import (
	"strings"
	"testing"
)

// Must ends the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Value is the result of a call that sets a test up and is not expected to fail.
func Value[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// WantText fails unless the text holds each of the parts.
func WantText(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// WantError fails unless there is an error that holds each of the parts.
func WantError(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	if err == nil {
		tb.Errorf("got no error, want one with %q", parts)
		return
	}
	WantText(tb, err.Error(), parts...)
}
