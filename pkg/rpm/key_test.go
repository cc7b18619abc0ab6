package rpm_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/rpm"
)

func load(t *testing.T, content, passphrase string) error {
	t.Helper()
	file := filepath.Join(t.TempDir(), "key.asc")
	testenv.WriteFile(t, file, content)
	_, err := rpm.LoadKey(file, []byte(passphrase))
	return err
}

func TestAKeyIsReadHoweverItWasSaved(t *testing.T) {
	gpg := testenv.NewGPG(t)
	id := gpg.Generate(t, "plain", "ed25519", "sign")
	gpg.Run(t, "", "--quick-add-uid", id, "former")
	gpg.Run(t, "", "--quick-revoke-uid", id, "former")
	armored := gpg.Secret(t, id)
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for form, content := range map[string]string{
		"armoured":         armored,
		"binary":           gpg.Run(t, "", "--export-secret-keys", id),
		"from Notepad":     "\ufeff" + strings.ReplaceAll(armored, "\n", "\r\n"),
		"from PowerShell":  testenv.Value(utf16.String(armored)),
		"from a variable":  strings.TrimSpace(armored),
		"after the public": gpg.Run(t, "", "--armor", "--export", id) + armored,
	} {
		if err := load(t, content, "not needed"); err != nil {
			t.Errorf("%s: %v", form, err)
		}
	}
}

func TestAKeyThatWillNotDoIsRefused(t *testing.T) {
	gpg := testenv.NewGPG(t)
	past := []string{"--faked-system-time", "20200101T000000!"}
	key := func(name, algorithm, usage string, flags ...string) string {
		return gpg.Secret(t, gpg.Generate(t, name, algorithm, usage, flags...))
	}
	withSubkey := func(name, expiry string, flags ...string) string {
		id := gpg.Generate(t, name, "ed25519", "cert", past...)
		gpg.Run(t, "", append(flags, "--quick-add-key", id, "ed25519", "sign", expiry)...)
		return id
	}
	good, other := gpg.Generate(t, "good", "ed25519", "sign"), gpg.Generate(t, "other", "ed25519", "sign")
	expired := gpg.Generate(t, "expired", "ed25519", "sign", past...)
	gpg.Run(t, "", "--faked-system-time", "20200102T000000!", "--quick-set-expire", expired, "1y")
	revoked, revokedSubkey := gpg.Generate(t, "revoked", "ed25519", "sign"), withSubkey("revoked subkey", "never")
	gpg.Run(t, "revkey\ny\n0\n\ny\nsave\n", "--edit-key", revoked)
	gpg.Run(t, "key 1\nrevkey\ny\n0\n\ny\nsave\n", "--edit-key", revokedSubkey)

	for _, test := range []struct{ content, want string }{
		{"", "no key in this file"},
		{"hello", "no OpenPGP key"},
		{gpg.Secret(t, good)[:200], "damaged"},
		{strings.Repeat("x", 2<<20), "over 1 MiB"},
		{gpg.Run(t, "", "--armor", "--export", good), "a public key"},
		{gpg.Run(t, "", "--export", good), "a public key"},
		{gpg.Secret(t, good, other), "2 keys"},
		{gpg.Secret(t, good) + gpg.Secret(t, other), "2 keys"},
		{gpg.Run(t, "", "--export-secret-subkeys", good), "only a stub"},
		{gpg.Secret(t, expired), "the key " + expired[24:] + " has expired"},
		{gpg.Secret(t, withSubkey("expired subkey", "1y", past...)), "has expired"},
		{gpg.Secret(t, revoked), "the key " + revoked[24:] + " is revoked"},
		{gpg.Secret(t, revokedSubkey), "is revoked"},
		{key("future", "ed25519", "sign", "--faked-system-time", "20990101T000000!"), "not valid before 2099"},
		{key("certifies", "ed25519", "cert"), "is for signing"},
		{key("short", "rsa1024", "sign"), "1024 bits"},
		{key("nist", "nistp256", "sign"), "neither RSA nor"},
		{key("old", "rsa2048", "sign", "--cert-digest-algo", "SHA1"), "SHA-1"},
	} {
		testenv.WantError(t, load(t, test.content, ""), "key.asc: ", test.want)
	}

	locked := gpg.Generate(t, "locked", "ed25519", "sign", "--passphrase", "right")
	content := gpg.Run(t, "", "--passphrase", "right", "--export-secret-keys", locked)
	if err := load(t, content, "wrong"); !errors.Is(err, rpm.ErrPassphrase) {
		t.Errorf("a wrong passphrase gives %v", err)
	}
	testenv.Must(t, load(t, content, "right"))
}

func TestNoChangedByteOfAKeyCausesAPanic(t *testing.T) {
	gpg := testenv.NewGPG(t)
	key := gpg.Run(t, "", "--export-secret-keys", gpg.Generate(t, "whole", "ed25519", "sign"))
	for i := range len(key) {
		if load(t, key[:i], "") == nil {
			t.Errorf("the first %d bytes pass for a key", i)
		}
		// Some bytes, such as those of an unhashed subpacket, may change with no harm.
		if err := load(t, key[:i]+string([]byte{key[i] ^ 1})+key[i+1:], ""); err != nil {
			testenv.WantError(t, err, "key.asc: ")
		}
	}
}
