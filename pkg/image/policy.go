package image

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/containers/image/v5/types"
	"github.com/containers/storage/pkg/homedir"
)

// checkPolicy applies the policy.json that podman would. A machine that has
// none, as most CI runners, has not asked for any check.
func (c *Client) checkPolicy(ctx context.Context, img types.UnparsedImage) error {
	if c.options.PolicyFile != "" {
		return enforcePolicy(ctx, c.options.PolicyFile, img)
	}
	for _, file := range []string{filepath.Join(homedir.Get(), ".config/containers/policy.json"), "/etc/containers/policy.json"} {
		// A policy that is there but cannot be read must fail, a dangling link too.
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return enforcePolicy(ctx, file, img)
		}
	}
	return nil
}
