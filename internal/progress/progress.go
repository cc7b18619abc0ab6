// Package progress tells the user what a long step is doing: on one line that
// is redrawn on a terminal, and in plain lines anywhere else.
package progress

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/netlayer/netlayer/internal/report"
)

const (
	redrawEvery = 250 * time.Millisecond
	eraseLine   = "\r\x1b[K"
)

// Reporter writes progress. It may be used from several goroutines.
type Reporter struct {
	mu  sync.Mutex
	out io.Writer
	// width is the terminal's, and 0 when out is not one.
	width   int
	running []*step
	// count is the text of a Counter that is on the terminal.
	count string
}

type step struct {
	label   string
	started time.Time
}

// New reports to out, which may be nil for silence.
func New(out io.Writer) *Reporter {
	if out == nil {
		out = io.Discard
	}
	// The redrawn line needs its own escapes to pass.
	r := &Reporter{out: report.Unguarded(out)}
	if file, ok := r.out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			r.width = width
		}
	}
	return r
}

// Printf writes one line that stays.
func (r *Reporter) Printf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.println(fmt.Sprintf(format, args...))
}

// Step shows label while work runs, and then how long it took.
func (r *Reporter) Step(label string, work func() error) error {
	s := &step{label, time.Now()}
	r.begin(s)
	finished := make(chan struct{})
	var redrawing sync.WaitGroup
	if r.width > 0 {
		redrawing.Go(func() { r.redrawUntil(finished) })
	}
	err := work()
	close(finished)
	redrawing.Wait()
	r.end(s, err)
	return err
}

func (r *Reporter) begin(s *step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = append(r.running, s)
	if r.width == 0 {
		r.println(s.label)
	}
	r.draw()
}

func (r *Reporter) end(s *step, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = slices.DeleteFunc(r.running, func(other *step) bool { return other == s })
	if err != nil {
		r.draw()
		return
	}
	r.println(fmt.Sprintf("%s: done in %.1fs", s.label, time.Since(s.started).Seconds()))
}

func (r *Reporter) redrawUntil(finished <-chan struct{}) {
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	for {
		select {
		case <-finished:
			return
		case <-ticker.C:
			r.mu.Lock()
			r.draw()
			r.mu.Unlock()
		}
	}
}

func (r *Reporter) println(line string) {
	if r.width > 0 {
		r.write(eraseLine)
	}
	_, _ = io.WriteString(report.Guard(r.out), line+"\n")
	r.draw()
}

// draw shows the count and the running steps, cut short because a wrapped line cannot be erased.
func (r *Reporter) draw() {
	if r.width == 0 {
		return
	}
	var labels []string
	if r.count != "" {
		labels = append(labels, report.Inert(r.count))
	}
	for _, s := range r.running {
		labels = append(labels, fmt.Sprintf("[%.0fs] %s", time.Since(s.started).Seconds(), report.Inert(s.label)))
	}
	line := []rune(strings.Join(labels, "  "))
	r.write(eraseLine + string(line[:min(len(line), r.width-1)]))
}

func (r *Reporter) write(text string) {
	_, _ = io.WriteString(r.out, text) // lost progress must not fail the work
}
