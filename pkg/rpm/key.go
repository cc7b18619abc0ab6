package rpm

import (
	"bytes"
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxKeyFile = 1 << 20
	minRSABits = 2048

	exportCure  = "write the file with gpg --armor --export-secret-keys FINGERPRINT"
	newKeyCure  = "make a key with gpg --quick-generate-key NAME rsa4096"
	privateMark = "-----BEGIN PGP PRIVATE KEY BLOCK-----"
)

// ErrPassphrase is in the error of [LoadKey] if the passphrase does not unlock the key.
var ErrPassphrase = errors.New("the passphrase does not unlock the key")

// Key is an unlocked OpenPGP key whose signatures rpm accepts.
type Key struct {
	entity *openpgp.Entity
	// signer is the primary key or one of its subkeys.
	signer openpgp.Subkey
}

// LoadKey reads one secret key as gpg exports it, armoured or binary. Like gpg, it picks the newest subkey that
// can sign, or else the primary key. It refuses a key that is not valid today, or that RHEL 9 would not import.
func LoadKey(file string, passphrase []byte) (*Key, error) {
	key, err := loadKey(file, passphrase, time.Now())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return key, nil
}

func loadKey(file string, passphrase []byte, now time.Time) (*Key, error) {
	entity, err := readEntity(file)
	if err != nil {
		return nil, err
	}
	// The library can trip over a revoked user ID that gpg has stripped of its certification.
	maps.DeleteFunc(entity.Identities, func(_ string, id *openpgp.Identity) bool { return len(id.Revocations) > 0 })
	self, _ := entity.PrimarySelfSignature()
	if self == nil {
		return nil, errors.New("the key has no user ID that is signed; " + exportCure)
	}
	primary := openpgp.Subkey{
		PublicKey: entity.PrimaryKey, PrivateKey: entity.PrivateKey, Sig: self, Revocations: entity.Revocations,
	}
	if err := cmp.Or(checkImportable(primary), checkValid(primary, now)); err != nil {
		return nil, err
	}
	signer, err := chooseSigner(primary, entity.Subkeys, now)
	if err != nil {
		return nil, err
	}
	if signer.PrivateKey.Decrypt(passphrase) != nil {
		return nil, ErrPassphrase
	}
	return &Key{entity, signer}, nil
}

func readEntity(file string) (*openpgp.Entity, error) {
	data, err := readKeyFile(file)
	if err != nil {
		return nil, err
	}
	var entities openpgp.EntityList
	// The library reads only the first block of armour, and a backup may begin with the public key.
	blocks := bytes.Split(data, []byte(privateMark))[1:]
	for _, block := range blocks {
		more, blockErr := openpgp.ReadArmoredKeyRing(bytes.NewReader(append([]byte(privateMark), block...)))
		entities, err = append(entities, more...), cmp.Or(err, blockErr)
	}
	if len(blocks) == 0 {
		if entities, err = openpgp.ReadArmoredKeyRing(bytes.NewReader(data)); err != nil {
			entities, err = openpgp.ReadKeyRing(bytes.NewReader(data))
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("this is no OpenPGP key, or it is damaged or on a smart card (%w); %s", err, exportCure)
	case len(entities) == 0:
		return nil, errors.New("there is no key in this file; " + exportCure)
	case len(entities) > 1:
		return nil, fmt.Errorf("there are %d keys in this file, and one signs; %s", len(entities), exportCure)
	case entities[0].PrivateKey == nil:
		return nil, errors.New("this is a public key, which cannot sign; " + exportCure)
	}
	return entities[0], nil
}

func readKeyFile(file string) ([]byte, error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the key: %w", errors.Unwrap(err))
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxKeyFile+1))
	if len(data) > maxKeyFile {
		return nil, errors.New("the file is over 1 MiB, too large for a key; " + exportCure)
	}
	return data, err
}

// chooseSigner reports, if no key will do, what is wrong with the one that gpg would have used.
func chooseSigner(primary openpgp.Subkey, subkeys []openpgp.Subkey, now time.Time) (openpgp.Subkey, error) {
	candidates := slices.SortedStableFunc(slices.Values(subkeys), func(a, b openpgp.Subkey) int {
		return b.PublicKey.CreationTime.Compare(a.PublicKey.CreationTime)
	})
	var first error
	for _, key := range append(candidates, primary) {
		if !key.Sig.FlagSign {
			continue
		}
		err := cmp.Or(checkImportable(key), checkValid(key, now), checkSecret(key))
		if err == nil {
			return key, nil
		}
		first = cmp.Or(first, err)
	}
	return openpgp.Subkey{}, cmp.Or(
		first,
		errors.New(
			"neither the key nor a subkey is for signing; add one with gpg --quick-add-key FINGERPRINT rsa4096 sign",
		),
	)
}

// checkImportable holds a key to what both RHEL 9's rpm 4.16 and the later ones, with their stricter policy, take.
func checkImportable(key openpgp.Subkey) error {
	public := key.PublicKey
	bits, _ := public.BitLength()
	curve, _ := public.Curve()
	isWeak := func(sig *packet.Signature) bool {
		return sig != nil && !slices.Contains(
			[]crypto.Hash{crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512}, sig.Hash)
	}
	switch {
	case len(key.Revocations) > 0:
		return fmt.Errorf("%s is revoked; sign with another", describe(key))
	case public.Version != 4:
		return fmt.Errorf("%s has version %d, and RHEL 9's rpm reads only version 4; %s",
			describe(key), public.Version, newKeyCure)
	case isRSA(public) && bits < minRSABits:
		return fmt.Errorf("%s has %d bits, and rpm's crypto policy asks for %d; %s",
			describe(key), bits, minRSABits, newKeyCure)
	case !isRSA(public) && (public.PubKeyAlgo != packet.PubKeyAlgoEdDSA || curve != packet.Curve25519):
		return fmt.Errorf(
			"%s is neither RSA nor gpg's Ed25519, which RHEL 9's rpm needs; %s",
			describe(key),
			newKeyCure,
		)
	case isWeak(key.Sig) || isWeak(key.Sig.EmbeddedSignature):
		return fmt.Errorf("%s is certified with a hash such as SHA-1, which RHEL 9's rpm refuses; %s",
			describe(key), newKeyCure)
	}
	return nil
}

func checkValid(key openpgp.Subkey, now time.Time) error {
	switch {
	case key.Sig.CreationTime.After(now):
		return fmt.Errorf("%s is not valid before %s; check this machine's clock",
			describe(key), key.Sig.CreationTime.UTC().Format(time.RFC3339))
	case key.PublicKey.KeyExpired(key.Sig, now) || key.Sig.SigExpired(now):
		return fmt.Errorf("%s has expired; extend it with gpg --quick-set-expire, and export it again", describe(key))
	}
	return nil
}

func checkSecret(key openpgp.Subkey) error {
	if key.PrivateKey == nil || key.PrivateKey.Dummy() {
		return fmt.Errorf("%s is only a stub, with its secret elsewhere; where gpg has the secret, %s",
			describe(key), exportCure)
	}
	return nil
}

func isRSA(key *packet.PublicKey) bool { return key.PubKeyAlgo == packet.PubKeyAlgoRSA }

func describe(key openpgp.Subkey) string {
	if key.PublicKey.IsSubkey {
		return "the subkey " + key.PublicKey.KeyIdString()
	}
	return "the key " + key.PublicKey.KeyIdString()
}
