package cri

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/host"
)

// mountSource tells our mounts from others.
const mountSource = "netlayer"

// mountOver mounts a file system over dir, under dir's SELinux label.
// Its files would otherwise be labelled as temporary ones.
func mountOver(ctx context.Context, dir, fsType string, flags uintptr, options string, warnings io.Writer) error {
	var refusal string
	if label := selinuxLabel(ctx, dir); label != "" {
		// We may have made these, under their parent's label, and those in /var outlive the layer.
		_, err := output(ctx, "restorecon", filepath.Dir(dir), dir)
		if err != nil && !errors.Is(err, exec.ErrNotFound) {
			fmt.Fprintf(warnings, "label %s: %v\n", dir, err)
		}
		// The quotes keep a comma among the label's categories from ending the option.
		option := `context="` + label + `"`
		err = unix.Mount(mountSource, dir, fsType, flags, options+","+option)
		if err == nil {
			return nil
		}
		// The runtime must start even under a policy that refuses this.
		refusal = fmt.Sprintf("%s is mounted without %s: %v\n", dir, option, err)
	}
	if err := unix.Mount(mountSource, dir, fsType, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", fsType, dir, err)
	}
	fmt.Fprint(warnings, refusal)
	return nil
}

// selinuxLabel is empty where SELinux is off. The policy's word comes first, as a directory that we made
// has only its parent's label.
func selinuxLabel(ctx context.Context, dir string) string {
	if !host.HasSELinux() {
		return ""
	}
	// For a path that it has no label for, the answer is <<none>>.
	if due, err := output(ctx, "matchpathcon", "-n", dir); err == nil && strings.Contains(string(due), ":") {
		return strings.TrimSpace(string(due))
	}
	present := make([]byte, 4096)
	if _, err := unix.Getxattr(dir, "security.selinux", present); err != nil {
		return ""
	}
	return unix.ByteSliceToString(present)
}
