package machine

import (
	"os"
	"sync"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// build is the image of one spec, which the tests that run together share. Machines only read it.
type build struct {
	sync.Mutex
	spec, dir string
	users     int
}

// builds has a *build for each spec.
var builds sync.Map

// reserve keeps the spec's image until the end of the test. Called before t.Parallel, it counts the tests that wait.
func reserve(t *testing.T, spec string) *build {
	found, _ := builds.LoadOrStore(spec, &build{spec: spec})
	b := found.(*build)
	b.Lock()
	defer b.Unlock()
	b.users++
	t.Cleanup(func() {
		b.Lock()
		defer b.Unlock()
		if b.users--; b.users == 0 {
			testenv.Must(t, os.RemoveAll(b.dir))
			b.dir = ""
		}
	})
	return b
}

// output builds the image if no other test has.
func (b *build) output(t *testing.T) string {
	t.Helper()
	b.Lock()
	defer b.Unlock()
	if b.dir == "" {
		built := testenv.Build(t, b.spec)
		// Beside t.TempDir, so that a rename reaches it.
		b.dir = testenv.Value(os.MkdirTemp(os.Getenv("GOTMPDIR"), "netlayer-image"))
		testenv.Must(t, os.Rename(built+"/rootfs", b.dir+"/rootfs"))
	}
	return b.dir
}
