package fsutil

import (
	"fmt"
	"os"
	"path/filepath"
)

// CacheDir is $NETLAYER_CACHE, or else netlayer in the user's cache directory.
func CacheDir() (string, error) {
	if dir := os.Getenv("NETLAYER_CACHE"); dir != "" {
		return dir, nil
	}
	user, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache directory: %w; set NETLAYER_CACHE to one", err)
	}
	return filepath.Join(user, "netlayer"), nil
}
