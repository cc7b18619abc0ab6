package image

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/containers/image/v5/types"
	"github.com/containers/storage/pkg/homedir"
)

// checkPolicy applies the policy.json that bootc and podman 6 would. A machine
// that has none, as most CI runners, has not asked for any check.
func (c *Client) checkPolicy(ctx context.Context, img types.UnparsedImage) error {
	if file := cmp.Or(c.options.PolicyFile, os.Getenv("CONTAINERS_POLICY_JSON")); file != "" {
		return enforcePolicy(ctx, file, img)
	}
	// Older podman reads ~/.config whatever XDG_CONFIG_HOME says, so a policy there must apply.
	home := filepath.Join(homedir.Get(), ".config")
	for _, dir := range []string{cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home), home, "/etc", "/usr/share"} {
		file := filepath.Join(dir, "containers/policy.json")
		// A policy that is there but cannot be read must fail, a dangling link too.
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return enforcePolicy(ctx, file, img)
		}
	}
	return nil
}
