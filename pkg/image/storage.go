//go:build exclude_graphdriver_btrfs

package image

import (
	"errors"
	"os"
	"runtime"

	"github.com/containers/image/v5/storage"
	"github.com/containers/image/v5/types"
	"github.com/containers/storage/pkg/reexec"
)

// containers/storage unpacks a layer by running this program again under
// another name. Such a run must never reach the program's own main.
func init() {
	if reexec.Init() {
		os.Exit(0)
	}
}

func parseStorage(name string) (types.ImageReference, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("containers-storage needs Linux; use podman save or podman load with an oci-archive")
	}
	// A rootless store's files belong to subordinate IDs, which only its user namespace can read and write.
	if os.Geteuid() != 0 {
		return nil, errors.New(
			"a rootless containers-storage needs its user namespace; put podman unshare before the command")
	}
	return storage.Transport.ParseReference(name)
}
