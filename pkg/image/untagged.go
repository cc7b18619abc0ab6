//go:build !containers_image_openpgp || !exclude_graphdriver_btrfs

package image

import "fmt"

// Without these tags, parts of containers/* need C headers, so they are left out.
func errNeedsTags(action string) error {
	return fmt.Errorf("this build of netlayer cannot %s; "+
		"use a release, or build it with -tags containers_image_openpgp,exclude_graphdriver_btrfs", action)
}
