package project

import (
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/pkg/image"
)

// RegistryOptions are the settings with which the commands reach registries when no flag is given: retries, the
// layer cache, $REGISTRY_AUTH_FILE and $CONTAINERS_REGISTRIES_CONF. To change one, pass them to [image.NewClient].
func RegistryOptions() image.Options {
	options := image.Options{
		Retries: 4, RetryDelay: 500 * time.Millisecond, RegistriesConf: os.Getenv("CONTAINERS_REGISTRIES_CONF"),
	}
	// The variable often names the file that a later login will write.
	authFile := os.Getenv("REGISTRY_AUTH_FILE")
	if _, err := os.Stat(authFile); err == nil {
		options.AuthFile = authFile
	}
	// A user with no cache directory only compresses more often.
	if root, err := fsutil.CacheDir(); err == nil {
		options.CacheDir = filepath.Join(root, "layers")
	}
	return options
}

// clientOrDefault returns the caller's client, or else a new one that release closes.
func clientOrDefault(given *image.Client, progress io.Writer) (client *image.Client, release func(), err error) {
	if given != nil {
		return given, func() {}, nil
	}
	options := RegistryOptions()
	options.Progress = progress
	client, err = image.NewClient(options)
	return client, func() { client.Close() }, err
}
