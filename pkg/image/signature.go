//go:build containers_image_openpgp

package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/containers/image/v5/copy"
	"github.com/containers/image/v5/docker"
	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/signature"
	"github.com/containers/image/v5/signature/signer"
	"github.com/containers/image/v5/signature/sigstore"
	"github.com/containers/image/v5/types"
)

func enforcePolicy(ctx context.Context, file string, img types.UnparsedImage) error {
	policy, err := signature.NewPolicyFromFile(file)
	if err != nil {
		return err
	}
	return withPolicy(policy, func(judge *signature.PolicyContext) error {
		if allowed, err := judge.IsRunningImageAllowed(ctx, img); !allowed || err != nil {
			return fmt.Errorf("%s does not accept it: %w", file, err)
		}
		return nil
	})
}

func withPolicy(policy *signature.Policy, use func(*signature.PolicyContext) error) error {
	judge, err := signature.NewPolicyContext(policy)
	if err != nil {
		return err
	}
	return errors.Join(use(judge), judge.Destroy())
}

// Key is a sigstore private key, as cosign and skopeo generate them.
type Key struct {
	signer *signer.Signer
}

// LoadKey reads and decrypts a key.
func LoadKey(file string, passphrase []byte) (*Key, error) {
	// To containers/image, a nil passphrase is a missing one, not an empty one.
	loaded, err := sigstore.NewSigner(sigstore.WithPrivateKeyFile(file, append([]byte{}, passphrase...)))
	if err != nil {
		return nil, fmt.Errorf("load the key %s: %w", file, err)
	}
	return &Key{loaded}, nil
}

// sign attaches a signature to a manifest that the registry has. containers/image
// signs only while it copies, so the manifest is copied onto itself.
func (k *Key) sign(ctx context.Context, system types.SystemContext, manifest reference.Canonical, identity reference.Named) error {
	dir, err := os.MkdirTemp("", "netlayer-sign-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Asking for a signature is asking for the attachment, whatever registries.d says.
	const attach = "default-docker:\n  use-sigstore-attachments: true\n"
	if err := os.WriteFile(filepath.Join(dir, "default.yaml"), []byte(attach), 0o600); err != nil {
		return err
	}
	system.RegistriesDirPath, system.BlobInfoCacheDir = dir, dir

	ref, err := docker.NewReference(manifest)
	if err != nil {
		return err
	}
	// The user's policy may demand the very signature that is being made, and the digest vouches for the content.
	ownWork := &signature.Policy{Default: signature.PolicyRequirements{signature.NewPRInsecureAcceptAnything()}}
	return withPolicy(ownWork, func(judge *signature.PolicyContext) error {
		_, err := copy.Image(ctx, judge, ref, ref, &copy.Options{
			SourceCtx:          &system,
			DestinationCtx:     &system,
			Signers:            []*signer.Signer{k.signer},
			SignIdentity:       identity,
			PreserveDigests:    true,
			RemoveSignatures:   true, // From the copy only: the attachment keeps those that it has.
			ImageListSelection: copy.CopySpecificImages,
		})
		return err
	})
}
