package status

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// inspectRun reports a /run with under a tenth left, of its bytes or of its inodes.
func (r *Report) inspectRun(layer *host.Layer) {
	var run unix.Statfs_t
	if err := unix.Statfs(layer.Path("/run"), &run); err != nil {
		r.addUnreadable(fmt.Errorf("measure /run: %w", err))
		return
	}
	// A tmpfs with no limit has a total of 0.
	if run.Bavail >= run.Blocks/10 && run.Ffree >= run.Files/10 {
		return
	}
	f := fault.Fault{
		Kind: "run-full", Severity: fault.Warning, Message: "/run is nearly full, and no pod can start once it is",
		Cure: "find what fills it with du -xh /run and du -x --inodes /run, and delete that or reboot; if it is the journal, lower RuntimeMaxUse in journald.conf",
	}
	// A pod's records take a few pages, each in a file of its own.
	const least = 16
	if run.Blocks > 0 && run.Bavail < least || run.Files > 0 && run.Ffree < least {
		f.Severity, f.Message = fault.Error, "/run is full, so pods cannot start"
	}
	r.add(f)
}
