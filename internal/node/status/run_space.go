package status

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// inspectRunSpace reports a /run with under a tenth left, of its bytes or of its inodes.
func (r *inspection) inspectRunSpace(layer *host.Layer) {
	var run unix.Statfs_t
	if err := r.statfs(layer.Path("/run"), &run); err != nil {
		r.addIncomplete(fmt.Errorf("measure /run: %w", err))
		return
	}
	// A tmpfs with no limit has a total of 0.
	if run.Bavail >= run.Blocks/10 && run.Ffree >= run.Files/10 {
		return
	}
	// A pod's records take a few pages, each in a file of its own.
	const minFree = 16
	full := run.Blocks > 0 && run.Bavail < minFree || run.Files > 0 && run.Ffree < minFree
	message := "/run is nearly full, and no pod can start once it is"
	if full {
		message = "/run is full, so pods cannot start"
	}
	const cure = "find what fills it with du -xh /run and du -x --inodes /run, and delete that or reboot; " +
		"if it is the journal, lower RuntimeMaxUse in journald.conf"
	r.add(fault.RunFull.When(full).New(message, cure))
}
