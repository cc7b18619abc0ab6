package cli

import (
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/pkg/image"
)

// registryFlags are podman's flags for reaching a registry.
type registryFlags struct {
	options   image.Options
	tlsVerify bool
}

func (f *registryFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.options.AuthFile, "authfile", "", "read credentials from this `file` (default: $REGISTRY_AUTH_FILE, else podman's and docker's)")
	flags.BoolVar(&f.tlsVerify, "tls-verify", true, "require HTTPS and a valid certificate, whatever registries.conf says")
	flags.StringVar(&f.options.CertDir, "cert-dir", "", "read certificates (*.crt, *.cert, *.key) from this `folder` in place of certs.d")
	flags.StringVar(&f.options.PolicyFile, "signature-policy", "", "judge the images that are read by this `file` in place of policy.json")
	flags.IntVar(&f.options.Retries, "retry", 4, "repeat a request this many `times` after a transient fault")
	flags.DurationVar(&f.options.RetryDelay, "retry-delay", 500*time.Millisecond, "the pause before the first repeat; it doubles each time")
}

// client contacts nothing yet. The caller must close it.
func (f *registryFlags) client(cmd *cobra.Command) (*image.Client, error) {
	options := f.options
	if options.Retries < 0 || options.RetryDelay < 0 {
		return nil, usagef("--retry and --retry-delay cannot be negative")
	}
	if cmd.Flags().Changed("tls-verify") {
		options.TLSVerify = &f.tlsVerify
	}
	// The variable often names the file that a later login will write.
	if _, err := os.Stat(os.Getenv("REGISTRY_AUTH_FILE")); options.AuthFile == "" && err == nil {
		options.AuthFile = os.Getenv("REGISTRY_AUTH_FILE")
	}
	options.RegistriesConf = os.Getenv("CONTAINERS_REGISTRIES_CONF")
	// A user with no cache folder only compresses more often.
	if root, err := fsutil.CacheDir(); err == nil {
		options.CacheDir = filepath.Join(root, "layers")
	}
	options.Progress = cmd.ErrOrStderr()
	return image.NewClient(options)
}
