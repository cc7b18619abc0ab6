// Package image appends a layer to a base image and writes the result to a
// registry, an OCI layout or containers-storage, with no daemon and no
// unpacking. It also reads images. No other package imports containers/*.
package image

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/containers/image/v5/types"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/pkg/image/internal/transport"
	"github.com/netlayer/netlayer/pkg/layer"
)

// Options say how to reach registries. The zero value follows the user's
// auth.json, registries.conf, certs.d and policy.json, and never retries.
type Options struct {
	// AuthFile, CertDir, PolicyFile and RegistriesConf replace the usual places.
	AuthFile       string
	CertDir        string
	PolicyFile     string
	RegistriesConf string
	// TLSVerify overrides registries.conf unless it is nil. False also allows HTTP.
	TLSVerify *bool
	// Retries is how often a request is repeated after a transient error. The
	// first pause is RetryDelay, and each later one is twice as long.
	Retries    int
	RetryDelay time.Duration
	// CacheDir keeps compressed layers between runs. If it is empty or cannot be
	// written, they last as long as the client.
	CacheDir string
	// Progress, if set, is told what is being sent.
	Progress io.Writer
}

// Client reads and publishes images, one call at a time. It resolves each name
// once, so all that it publishes on one base has the same base.
type Client struct {
	options   Options
	system    *types.SystemContext
	sources   map[string]types.ImageSource
	images    map[Source]*Image
	groups    map[string]layer.Group
	carried   map[string]func() (blob, error)
	logins    *transport.CredsStore
	cache     *cache
	locations *transport.Locations
	retrier   *transport.Retrier
	temporary []*fsutil.Scratch
	progress  *progress.Reporter
}

// NewClient contacts nothing. The caller must close the client.
func NewClient(options Options) (*Client, error) {
	// containers/image ignores a missing file, which would hide a typo.
	for _, path := range []string{options.AuthFile, options.CertDir, options.PolicyFile, options.RegistriesConf} {
		if _, err := os.Stat(path); path != "" && err != nil {
			return nil, fmt.Errorf("read the registry settings: %w", err)
		}
	}
	system := &types.SystemContext{
		AuthFilePath:             options.AuthFile,
		DockerCertPath:           options.CertDir,
		SystemRegistriesConfPath: options.RegistriesConf,
		DockerRegistryUserAgent:  "netlayer",
	}
	if options.TLSVerify != nil {
		system.DockerInsecureSkipTLSVerify = types.NewOptionalBool(!*options.TLSVerify)
	}
	for _, dir := range []string{options.CacheDir, os.TempDir(), bigFilesDir()} {
		fsutil.SweepScratch(dir)
	}
	reporter := progress.New(options.Progress)
	return &Client{
		options:   options,
		system:    system,
		sources:   map[string]types.ImageSource{},
		images:    map[Source]*Image{},
		groups:    map[string]layer.Group{},
		carried:   map[string]func() (blob, error){},
		cache:     &cache{dir: options.CacheDir},
		locations: transport.NewLocations(),
		logins:    transport.NewCredsStore(system, reporter),
		retrier:   &transport.Retrier{Retries: options.Retries, Delay: options.RetryDelay, Progress: reporter},
		progress:  reporter,
	}, nil
}

// Close ends the use of every image that the client opened.
func (c *Client) Close() error {
	errs := []error{c.cache.close()}
	for _, source := range c.sources {
		errs = append(errs, source.Close())
	}
	for _, dir := range c.temporary {
		errs = append(errs, dir.Close())
	}
	return errors.Join(errs...)
}

// temporaryDir makes a directory that lasts as long as the client.
func (c *Client) temporaryDir(parent string) (string, error) {
	dir, err := fsutil.NewScratch(parent)
	if err != nil {
		return "", err
	}
	c.temporary = append(c.temporary, dir)
	return dir.Path, nil
}

// systemFor adds to the settings what one image needs: a login, or room to unpack.
func (c *Client) systemFor(ref types.ImageReference) (*types.SystemContext, error) {
	system := *c.system
	switch ref.Transport().Name() {
	case imageref.Registry:
		system.DockerAuthConfig = c.logins.Login(ref.DockerReference())
	case imageref.Archive, imageref.DockerArchive, imageref.Storage:
		dir, err := c.temporaryDir(bigFilesDir())
		if err != nil {
			return nil, err
		}
		if system.BigFilesTemporaryDir, err = c.withoutColon(dir); err != nil {
			return nil, err
		}
	}
	return &system, nil
}

// bigFilesDir prefers /var/tmp as podman does, since /tmp is often in memory.
func bigFilesDir() string {
	if _, err := os.Stat("/var/tmp"); err == nil && os.Getenv("TMPDIR") == "" {
		return "/var/tmp"
	}
	return os.TempDir()
}
