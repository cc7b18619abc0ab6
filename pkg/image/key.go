package image

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"
)

// Key is a sigstore private key, as cosign and skopeo generate them.
type Key struct {
	signer crypto.Signer
}

// ErrPassphrase is in LoadKey's error if the key could not be decrypted.
var ErrPassphrase = errors.New("check the passphrase")

// LoadKey reads and decrypts a key.
func LoadKey(file string, passphrase []byte) (*Key, error) {
	signer, err := loadSigner(file, passphrase)
	if err != nil {
		return nil, fmt.Errorf("load the key %s: %w", file, err)
	}
	return &Key{signer}, nil
}

func loadSigner(file string, passphrase []byte) (crypto.Signer, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(text)
	if block != nil && block.Type == "PUBLIC KEY" {
		return nil, errors.New("this is a public key, which cannot sign; name the private one, such as cosign.key")
	}
	if block == nil || block.Type != "ENCRYPTED SIGSTORE PRIVATE KEY" && block.Type != "ENCRYPTED COSIGN PRIVATE KEY" {
		return nil, errors.New(
			"it is not a sigstore private key; make one with cosign generate-key-pair or import-key-pair")
	}
	plain, err := encrypted.Decrypt(block.Bytes, passphrase)
	if err != nil {
		return nil, fmt.Errorf("%w; %w", err, ErrPassphrase)
	}
	key, err := x509.ParsePKCS8PrivateKey(plain)
	if err != nil {
		return nil, err
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, errors.New("it is not a key for signing")
	}
	return signer, nil
}

// sign takes no randomness (RFC 6979), so signing again adds no second signature.
func (k *Key) sign(payload []byte) ([]byte, error) {
	hash := crypto.SHA256
	if _, hashesItself := k.signer.(ed25519.PrivateKey); hashesItself {
		hash = 0
	}
	return crypto.SignMessage(k.signer, nil, payload, hash)
}

// made reports whether a signature is this key's, by whichever tool.
func (k *Key) made(signature, payload []byte) bool {
	hash := sha256.Sum256(payload)
	switch public := k.signer.Public().(type) {
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(public, hash[:], signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(public, crypto.SHA256, hash[:], signature) == nil
	case ed25519.PublicKey:
		return ed25519.Verify(public, payload, signature)
	default:
		return false
	}
}
