// Package cachedir finds the folder that netlayer keeps its caches in.
package cachedir

import (
	"fmt"
	"os"
	"path/filepath"
)

// Root is $NETLAYER_CACHE, or else netlayer in the user's cache folder.
func Root() (string, error) {
	if dir := os.Getenv("NETLAYER_CACHE"); dir != "" {
		return dir, nil
	}
	user, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w; set NETLAYER_CACHE to one", err)
	}
	return filepath.Join(user, "netlayer"), nil
}
