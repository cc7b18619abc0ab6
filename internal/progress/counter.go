package progress

import (
	"fmt"
	"time"
)

const (
	// quietFor is how long a count goes on before it shows on a terminal.
	quietFor = time.Second
	// logEvery is the least time before each of a count's lines anywhere else.
	logEvery = 5 * time.Second
)

// Counter shows how many of several items are done, once that takes long. A Reporter has one at a time.
type Counter struct {
	reporter    *Reporter
	label       string
	done, total int
	// shown is when the count last changed on the output, or else when it started.
	started, shown time.Time
}

// Count starts a Counter, which the caller must end.
func (r *Reporter) Count(label string, total int) *Counter {
	now := time.Now()
	return &Counter{reporter: r, label: label, total: total, started: now, shown: now}
}

func (c *Counter) line() string { return fmt.Sprintf("%s: %d of %d", c.label, c.done, c.total) }

func (c *Counter) hasShown() bool { return c.shown.After(c.started) }

// Add counts one item as done.
func (c *Counter) Add() {
	r := c.reporter
	r.mu.Lock()
	defer r.mu.Unlock()
	c.done++
	pause := logEvery
	if r.width > 0 {
		if pause = quietFor; c.hasShown() {
			pause = redrawEvery
		}
	}
	if c.done == c.total || time.Since(c.shown) < pause {
		return
	}
	c.shown = time.Now()
	if r.width == 0 {
		r.println(c.line())
		return
	}
	r.count = c.line()
	r.draw()
}

// Aside takes the count off the terminal while work writes there by another way, such as standard output.
func (c *Counter) Aside(work func() error) error {
	count := c.reporter.swapCount("")
	defer c.reporter.swapCount(count)
	return work()
}

// End removes the count. One that was shown and is complete leaves a line.
func (c *Counter) End() {
	r := c.reporter
	r.swapCount("")
	if c.hasShown() && c.done == c.total {
		r.Printf("%s, done in %.1fs", c.line(), time.Since(c.started).Seconds())
	}
}

func (r *Reporter) swapCount(count string) (old string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old, r.count = r.count, count; old != count {
		r.draw()
	}
	return old
}
