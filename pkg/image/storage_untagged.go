//go:build !exclude_graphdriver_btrfs

package image

import "github.com/containers/image/v5/types"

func parseStorage(string) (types.ImageReference, error) {
	return nil, errNeedsTags("use containers-storage")
}
