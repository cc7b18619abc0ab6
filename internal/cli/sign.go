package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/rpm"
)

// keyFlags name a private key and its passphrase.
type keyFlags struct {
	flag, variable       string
	file, passphraseFile string
}

// add takes the key's flag, and the variable that may hold its passphrase.
func (f *keyFlags) add(cmd *cobra.Command, flag, variable, usage string) {
	f.flag, f.variable = flag, variable
	cmd.Flags().StringVar(&f.file, flag, "", usage)
	cmd.Flags().StringVar(&f.passphraseFile, "sign-passphrase-file", "",
		"read the key's passphrase from the first line of this `file` (default: $"+variable+")")
}

// checkUnsigned keeps an unset variable in a pipeline from leading to an unsigned output.
func (f *keyFlags) checkUnsigned(cmd *cobra.Command, hasOtherFlags bool) error {
	if cmd.Flags().Changed(f.flag) || f.passphraseFile != "" || hasOtherFlags {
		return report.Usagef("signing needs a key: --%s FILE", f.flag)
	}
	return nil
}

func (f *keyFlags) passphrase() ([]byte, error) {
	if f.passphraseFile == "" {
		return []byte(os.Getenv(f.variable)), nil
	}
	content, err := os.ReadFile(f.passphraseFile)
	if err != nil {
		return nil, fmt.Errorf("read the passphrase: %w", err)
	}
	line, _, _ := bytes.Cut(content, []byte("\n"))
	return bytes.TrimSuffix(line, []byte("\r")), nil
}

func (f *keyFlags) noPassphrase(err error) error {
	return fmt.Errorf("%w (the passphrase is empty; give one in $%s or with --sign-passphrase-file)", err, f.variable)
}

// signFlags are skopeo's flags for signing with a sigstore key.
type signFlags struct {
	keyFlags
	identity string
}

func (f *signFlags) add(cmd *cobra.Command) {
	f.keyFlags.add(cmd, "sign-by-sigstore-private-key", "COSIGN_PASSWORD", "sign the image with the key in this `file`")
	cmd.Flags().StringVar(&f.identity, "sign-identity", "",
		"sign for this `name`, by which devices pull the image (default: DEST)")
}

// key is nil if the image is not to be signed.
func (f *signFlags) key(cmd *cobra.Command) (*image.Key, error) {
	if f.file == "" {
		return nil, f.checkUnsigned(cmd, f.identity != "")
	}
	passphrase, err := f.passphrase()
	if err != nil {
		return nil, err
	}
	// scrypt takes 64 MiB, and the collector would let the heap grow to twice that.
	defer debug.FreeOSMemory()
	key, err := image.LoadKey(f.file, passphrase)
	if errors.Is(err, image.ErrPassphrase) && len(passphrase) == 0 {
		return nil, f.noPassphrase(err)
	}
	return key, err
}

// rpmSignFlags are the like for an OpenPGP key.
type rpmSignFlags struct{ keyFlags }

func (f *rpmSignFlags) add(cmd *cobra.Command) {
	f.keyFlags.add(cmd, "sign-by-openpgp-private-key", "NETLAYER_OPENPGP_PASSPHRASE",
		"sign the RPM and its repository with the key in this `file`, from gpg --export-secret-keys")
}

// key is nil if the RPM is not to be signed.
func (f *rpmSignFlags) key(cmd *cobra.Command) (*rpm.Key, error) {
	if f.file == "" {
		return nil, f.checkUnsigned(cmd, false)
	}
	passphrase, err := f.passphrase()
	if err != nil {
		return nil, err
	}
	key, err := rpm.LoadKey(f.file, bytes.TrimPrefix(passphrase, []byte("\ufeff")))
	if errors.Is(err, rpm.ErrPassphrase) && len(passphrase) == 0 {
		return nil, f.noPassphrase(err)
	}
	return key, err
}
