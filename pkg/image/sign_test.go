//go:build containers_image_openpgp

package image

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/secure-systems-lab/go-securesystemslib/encrypted"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/layer"
)

// Each signature joins the same attachment, and containers/image must accept them all.
func TestKindsOfKey(t *testing.T) {
	f := newFixture(t)
	request := Request{Destination: f.name("site:1"), Layers: []*layer.Layer{newLayer(t, "amd64", "cameras")}}
	var dirs []string
	for _, private := range []crypto.Signer{
		testenv.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		testenv.Value(rsa.GenerateKey(rand.Reader, 2048)),
		ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	} {
		sealed := testenv.Value(
			encrypted.EncryptWithCustomKDFParameters(testenv.Value(x509.MarshalPKCS8PrivateKey(private)), nil,
				encrypted.Legacy))
		dir := testenv.WriteFiles(t, map[string]string{
			"key": string(pem.EncodeToMemory(&pem.Block{
				Type: "ENCRYPTED SIGSTORE PRIVATE KEY", Bytes: sealed,
			})),
			"pub": string(pem.EncodeToMemory(&pem.Block{
				Type: "PUBLIC KEY", Bytes: testenv.Value(x509.MarshalPKIXPublicKey(private.Public())),
			})),
			"default.yaml": "default-docker: {use-sigstore-attachments: true}",
		})
		request.Key, dirs = testenv.Value(LoadKey(filepath.Join(dir, "key"), nil)), append(dirs, dir)
		publication := testenv.Value(f.client().Prepare(t.Context(), request))
		published := digest.Digest(testenv.Value(publication.Publish(t.Context())))
		if !testenv.Value(publication.signedBefore(t.Context(), published)) {
			t.Errorf("a %T does not know its own signature", private)
		}
	}
	for i, dir := range dirs {
		testenv.WriteFile(t, f.options.PolicyFile,
			fmt.Sprintf(`{"default": [{"type": "sigstoreSigned", "keyPath": %q}]}`, filepath.Join(dir, "pub")))
		client := f.client()
		client.system.RegistriesDirPath = dir
		if _, err := client.Open(t.Context(), Source{Name: request.Destination}); err != nil {
			t.Errorf("key %d: %v", i, err)
		}
	}
	_, err := LoadKey(filepath.Join(dirs[0], "pub"), nil)
	testenv.WantError(t, err, "public key, which cannot sign")
}
