package cli

import (
	"bytes"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/image"
)

// signFlags are skopeo's flags for signing with a sigstore key.
type signFlags struct {
	keyFile, passphraseFile, identity string
}

const keyFlag = "sign-by-sigstore-private-key"

func (f *signFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.keyFile, keyFlag, "", "sign the image with the key in this `file`")
	cmd.Flags().StringVar(&f.passphraseFile, "sign-passphrase-file", "",
		"read the key's passphrase from the first line of this `file` (default: $COSIGN_PASSWORD)")
	cmd.Flags().StringVar(&f.identity, "sign-identity", "",
		"sign for this `name`, by which devices pull the image (default: DEST)")
}

// key is nil if the image is not to be signed.
func (f *signFlags) key(cmd *cobra.Command) (*image.Key, error) {
	if f.keyFile == "" {
		// An unset variable in a pipeline must not lead to an unsigned image.
		if cmd.Flags().Changed(keyFlag) || f.passphraseFile != "" || f.identity != "" {
			return nil, report.Usagef("signing needs a key: --%s FILE", keyFlag)
		}
		return nil, nil
	}
	passphrase := []byte(os.Getenv("COSIGN_PASSWORD"))
	if f.passphraseFile != "" {
		content, err := os.ReadFile(f.passphraseFile)
		if err != nil {
			return nil, fmt.Errorf("read the passphrase: %w", err)
		}
		line, _, _ := bytes.Cut(content, []byte("\n"))
		passphrase = bytes.TrimSuffix(line, []byte("\r"))
	}
	// scrypt takes 64 MiB, and the collector would let the heap grow to twice that.
	defer debug.FreeOSMemory()
	key, err := image.LoadKey(f.keyFile, passphrase)
	if err != nil && len(passphrase) == 0 {
		return nil, fmt.Errorf(
			"%w (the passphrase is empty; give one in $COSIGN_PASSWORD or with --sign-passphrase-file)", err)
	}
	return key, err
}
