package rpm

import (
	"bytes"
	"cmp"
	"crypto"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/google/rpmpack"
)

// PublicKeyFile is the name of the public key inside a signed repository.
const PublicKeyFile = "RPM-GPG-KEY"

// The tags of a signature over the header. rpm keeps an EdDSA one under DSA's.
const (
	signatureDSA = 267
	signatureRSA = 268
)

// signHeader adds what rpmsign has added since 4.16. The header holds the payload's digest, for which rpm 4.14
// takes it too. rpmpack's own signer would file any key under RSA, and sign its empty payload.
func (k *Key) signHeader(archive *rpmpack.RPM, header []byte, built time.Time) error {
	var signature bytes.Buffer
	if err := k.sign(&signature, header, built); err != nil {
		return err
	}
	tag := signatureDSA
	if isRSA(k.signer.PublicKey) {
		tag = signatureRSA
	}
	archive.AddCustomSig(tag, rpmpack.EntryBytes(signature.Bytes()))
	return nil
}

// signRepo writes the signature of repomd.xml, which has the digests of all else, and the public key.
func (k *Key) signRepo(dir string, built time.Time) error {
	index := filepath.Join(dir, "repodata", "repomd.xml")
	text, err := os.ReadFile(index)
	if err != nil {
		return err
	}
	return errors.Join(
		writeArmored(index+".asc", openpgp.SignatureType, func(w io.Writer) error { return k.sign(w, text, built) }),
		writeArmored(filepath.Join(dir, PublicKeyFile), openpgp.PublicKeyType, k.writePublic))
}

// sign gives the same bytes for the same input: neither algorithm needs randomness, and the salt is left out.
func (k *Key) sign(w io.Writer, message []byte, built time.Time) error {
	public := k.signer.PublicKey
	signature := &packet.Signature{
		Version: public.Version, SigType: packet.SigTypeBinary, PubKeyAlgo: public.PubKeyAlgo, Hash: crypto.SHA256,
		CreationTime: k.signingTime(built), IssuerKeyId: &public.KeyId,
	}
	hash := signature.Hash.New()
	hash.Write(message)
	config := &packet.Config{
		NonDeterministicSignaturesViaNotation: new(false),
		// rpm 4.16 does not see a critical time.
		InsecureGenerateNonCriticalSignatureCreationTime: true,
	}
	if err := signature.Sign(hash, k.signer.PrivateKey, config); err != nil {
		return err
	}
	return signature.Serialize(w)
}

// signingTime is the build's if that will do. Verifiers refuse a signature from the future, and one that is older
// than its key's certification.
func (k *Key) signingTime(built time.Time) time.Time {
	self, _ := k.entity.PrimarySelfSignature()
	times := []time.Time{k.signer.PublicKey.CreationTime, k.signer.Sig.CreationTime, self.CreationTime}
	if built.Before(time.Now()) {
		times = append(times, built)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// writePublic leaves out others' certifications and the subkeys that rpm has no use for, as one that it cannot read
// fails the import. The library's own order of user IDs is random.
func (k *Key) writePublic(w io.Writer) error {
	err := k.entity.PrimaryKey.Serialize(w)
	for _, name := range slices.Sorted(maps.Keys(k.entity.Identities)) {
		id := k.entity.Identities[name]
		if checkImportable(openpgp.Subkey{PublicKey: k.entity.PrimaryKey, Sig: id.SelfSignature}) == nil {
			err = cmp.Or(err, id.UserId.Serialize(w), id.SelfSignature.Serialize(w))
		}
	}
	for _, subkey := range k.entity.Subkeys {
		if subkey.Sig.FlagSign && checkImportable(subkey) == nil {
			err = cmp.Or(err, subkey.PublicKey.Serialize(w), subkey.Sig.Serialize(w))
		}
	}
	return err
}

func writeArmored(file, kind string, write func(io.Writer) error) error {
	var text bytes.Buffer
	body, err := armor.Encode(&text, kind, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(write(body), body.Close()); err != nil {
		return err
	}
	return os.WriteFile(file, append(text.Bytes(), '\n'), 0o644)
}
