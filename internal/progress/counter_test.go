package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// count runs items that each take a time, on a clock of the test's own.
func count(t *testing.T, width, items int, each time.Duration, during func(*Counter, *strings.Builder)) string {
	var out strings.Builder
	synctest.Test(t, func(*testing.T) {
		c := (&Reporter{out: &out, width: width}).Count("Work", items)
		for range items {
			time.Sleep(each)
			c.Add()
			if during != nil {
				during(c, &out)
			}
		}
		c.End()
	})
	return out.String()
}

func TestQuickWorkAndOneItemShowNoCount(t *testing.T) {
	for _, width := range []int{0, 80} {
		if got := count(t, width, 200, time.Millisecond, nil) + count(t, width, 1, time.Hour, nil); got != "" {
			t.Errorf("width %d: got %q", width, got)
		}
	}
}

func TestALogGetsFewLines(t *testing.T) {
	const want = "Work: 50 of 120\nWork: 100 of 120\nWork: 120 of 120, done in 12.0s\n"
	if got := count(t, 0, 120, 100*time.Millisecond, nil); got != want {
		t.Errorf("got %q", got)
	}
}

func TestOtherLinesNeverJoinTheCountOnATerminal(t *testing.T) {
	got := count(t, 80, 3, time.Second, func(c *Counter, out *strings.Builder) {
		c.reporter.Printf("note")
		_ = c.Aside(func() error { out.WriteString("result\n"); return nil })
	})
	var screen []string
	for line := range strings.Lines(got) {
		parts := strings.Split(line, eraseLine)
		screen = append(screen, parts[len(parts)-1])
	}
	if want := strings.Repeat("note\nresult\n", 3) + "Work: 3 of 3, done in 3.0s\n"; strings.Join(screen, "") != want ||
		!strings.Contains(got, "result\n"+eraseLine+"Work: 2 of 3") {
		t.Errorf("got %q", got)
	}
}
