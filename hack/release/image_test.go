package main

import (
	"maps"
	"runtime"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestTheImageHasTheSameBytesEachTime(t *testing.T) {
	t.Chdir(testenv.Repo(t))
	r := release{version: "1.2.3", date: time.Unix(1, 0).UTC()}
	write := func() map[string]string {
		dir := t.TempDir()
		testenv.Must(t, r.writeImage(t.Context(), dir, map[string][]file{
			runtime.GOARCH: {{installed: "/usr/bin/netlayer", mode: 0o755, content: []byte("a program")}},
		}))
		return testenv.Listing(t, dir)
	}
	if first, second := write(), write(); len(first) != 1 || !maps.Equal(first, second) {
		t.Errorf("got %v, and then %v", first, second)
	}
}
