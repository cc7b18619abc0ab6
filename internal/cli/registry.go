package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/project"
)

// registryFlags are podman's flags for reaching a registry.
type registryFlags struct {
	options   image.Options
	authFile  string
	tlsVerify bool
}

func (f *registryFlags) add(cmd *cobra.Command) {
	f.options = project.RegistryOptions()
	flags := cmd.Flags()
	flags.StringVar(&f.authFile, "authfile", "",
		"read credentials from this `file` (default: $REGISTRY_AUTH_FILE, else podman's and docker's)")
	flags.BoolVar(&f.tlsVerify, "tls-verify", true,
		"require HTTPS and a valid certificate, whatever registries.conf says")
	flags.StringVar(&f.options.CertDir, "cert-dir", "",
		"read certificates (*.crt, *.cert, *.key) from this `directory` in place of certs.d")
	flags.StringVar(&f.options.PolicyFile, "signature-policy", "",
		"verify the images that are read with this `file` in place of policy.json")
	flags.IntVar(&f.options.Retries, "retry", f.options.Retries,
		"retry a request this many `times` after a transient error")
	flags.DurationVar(&f.options.RetryDelay, "retry-delay", f.options.RetryDelay,
		"the delay before the first retry; it doubles each time")
}

// client contacts nothing yet. The caller must close it.
func (f *registryFlags) client(cmd *cobra.Command) (*image.Client, error) {
	options := f.options
	if options.Retries < 0 || options.RetryDelay < 0 {
		return nil, report.Usagef("--retry and --retry-delay cannot be negative")
	}
	if cmd.Flags().Changed("tls-verify") {
		options.TLSVerify = &f.tlsVerify
	}
	options.AuthFile = cmp.Or(f.authFile, options.AuthFile)
	options.Progress = cmd.ErrOrStderr()
	return image.NewClient(options)
}
