package deviceplugin

import (
	"errors"
	"io/fs"
	"log"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsnotify/fsnotify"
)

// watcher signals when one of some files, or a directory above it, comes or goes.
type watcher struct {
	files   []string
	changed chan struct{}
	// inotify is nil if the kernel has none to spare, which leaves the poll.
	inotify   *fsnotify.Watcher
	lastError string
}

const onlyPolling = "changes are seen late, as they cannot be watched"

func newWatcher(files ...string) *watcher {
	w := &watcher{files: files, changed: make(chan struct{}, 1)}
	var err error
	if w.inotify, err = fsnotify.NewWatcher(); err != nil {
		log.Printf("%s: %v", onlyPolling, err)
		return w
	}
	go func() {
		for event := range w.inotify.Events {
			concerns := func(file string) bool { return strings.HasPrefix(file+"/", filepath.Clean(event.Name)+"/") }
			if slices.ContainsFunc(files, concerns) {
				notify(w.changed)
			}
		}
	}()
	go func() {
		// An error means that events were lost.
		for range w.inotify.Errors {
			notify(w.changed)
		}
	}()
	return w
}

// follow watches the directories that lead to each file, as far as they exist.
// It goes down from the top, so that none can appear unseen.
func (w *watcher) follow() {
	if w.inotify == nil {
		return
	}
	var failure error
	for _, file := range w.files {
		dir := "/"
		for name := range strings.SplitSeq(filepath.Dir(file), "/") {
			dir = filepath.Join(dir, name)
			if err := w.inotify.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
				failure = err
			}
		}
	}
	logOnce(&w.lastError, onlyPolling, failure)
}

func (w *watcher) close() {
	if w.inotify != nil {
		_ = w.inotify.Close() // Nothing was written.
	}
}
