package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

const signFlag = "--sign-by-openpgp-private-key"

// tinySite is a directory with a spec whose Multus and plugins are so small that a build takes little time.
func tinySite(t *testing.T, keys string) string {
	t.Helper()
	files := map[string]string{"netlayer.toml": "name = 'site'\n" + keys +
		"\n[assets.multus]\npath = 'bin/{arch}'\n[assets.plugins]\npath = 'bin/{arch}'\n"}
	for _, arch := range cniassets.Architectures() {
		for _, name := range append(cniassets.ReferencePlugins(), "multus") {
			files["bin/"+arch+"/"+name] = tiny.Executable(arch, 0)
		}
	}
	return testenv.WriteFiles(t, files)
}

// buildInto returns the repository of a build that must succeed.
func buildInto(t *testing.T, dir, out string, flags ...string) string {
	t.Helper()
	testenv.Output(t, commandIn(dir, testenv.Netlayer(t), append([]string{"build", "-o", out}, flags...)...))
	return filepath.Join(dir, out, "repo")
}

// installChecked runs the real dnf with gpgcheck on a new root, trusting the public key of one repository.
func installChecked(t *testing.T, repo, trusted string, checksRepo bool) testenv.Result {
	t.Helper()
	root := t.TempDir()
	settings := testenv.WriteFiles(t, map[string]string{"dnf.conf": "[main]\n", "layer.repo": fmt.Sprintf(
		"[layer]\nname=layer\nbaseurl=file://%s\ngpgkey=file://%s/RPM-GPG-KEY\ngpgcheck=1\nrepo_gpgcheck=%t\n",
		repo, trusted, checksRepo)})
	r := testenv.Try(t, commandIn(root, "dnf", "--assumeyes", "--noplugins", "--config", settings+"/dnf.conf",
		"--installroot", root, "--releasever", "9", "--setopt", "reposdir="+settings, "install", "netlayer-site"))
	if _, err := os.Stat(root + "/usr/lib/netlayer"); (err == nil) != (r.Status == 0) {
		t.Errorf("the files do not fit the status: %v, %v", err, r)
	}
	return r
}

func TestDNFChecksTheSignatures(t *testing.T) {
	testenv.Root(t)
	testenv.Tools(t, "dnf", "rpm")
	gpg, dir := testenv.NewGPG(t), tinySite(t, "")
	// The primary key stays at home, and the subkey has a passphrase.
	locked := []string{"--passphrase", "two words"}
	id := gpg.Generate(t, "subkeys", "ed25519", "cert", locked...)
	gpg.Run(t, "", append(locked, "--quick-add-key", id, "cv25519", "encr")...)
	gpg.Run(t, "", append(locked, "--quick-add-key", id, "ed25519", "sign")...)
	testenv.WriteFile(t, dir+"/ed25519.gpg", gpg.Run(t, "", append(locked, "--export-secret-subkeys", id)...))
	testenv.WriteFile(t, dir+"/passphrase", "\ufefftwo words\r\n")
	id = gpg.Generate(t, "rsa", "rsa2048", "sign")
	gpg.Run(t, "", "--quick-add-uid", id, "another name")
	testenv.WriteFile(t, dir+"/rsa.asc", gpg.Secret(t, id))

	rsa, unsigned := buildInto(t, dir, "rsa", signFlag, "rsa.asc"), buildInto(t, dir, "unsigned")
	ed25519 := buildInto(t, dir, "ed25519", signFlag, "ed25519.gpg", "--sign-passphrase-file", "passphrase")
	for _, repo := range []string{rsa, ed25519} {
		if r := installChecked(t, repo, repo, true); r.Status != 0 {
			t.Errorf("%s: %v", repo, r)
		}
	}

	t.Run("the same bytes again", func(t *testing.T) {
		t.Setenv("NETLAYER_OPENPGP_PASSPHRASE", "two words")
		for first, key := range map[string]string{rsa: "rsa.asc", ed25519: "ed25519.gpg"} {
			second := buildInto(t, dir, "again", signFlag, key)
			if diff := cmp.Diff(testenv.Listing(t, first), testenv.Listing(t, second)); diff != "" {
				t.Error(diff)
			}
		}
	})

	t.Run("the header's range", func(t *testing.T) {
		var start, end int
		_, err := fmt.Sscanf(regexp.MustCompile(`header-range.*`).FindString(
			testenv.ReadFile(t, rsa+"/repodata/primary.xml")), `header-range start="%d" end="%d"`, &start, &end)
		testenv.Must(t, err)
		const headerMagic, zstdMagic = "\x8e\xad\xe8\x01", "\x28\xb5\x2f\xfd"
		if archive := testenv.ReadFile(t, glob(t, rsa, "*.rpm")[0]); start <= 96 ||
			!strings.HasPrefix(archive[start:], headerMagic) || !strings.HasPrefix(archive[end:], zstdMagic) {
			t.Errorf("%d to %d is not the header", start, end)
		}
	})

	t.Run("refusals", func(t *testing.T) {
		refuses := func(repo string, checksRepo bool, why string) {
			t.Helper()
			if r := installChecked(
				t,
				repo,
				rsa,
				checksRepo,
			); r.Status == 0 ||
				!strings.Contains(r.Stderr+r.Stdout, why) {
				t.Errorf("%s: want %q, got %v", repo, why, r)
			}
		}
		refuses(unsigned, false, "is not signed")
		refuses(unsigned, true, "repomd.xml")
		refuses(ed25519, false, "GPG check FAILED")
		refuses(ed25519, true, "repomd.xml GPG signature verification error")

		archive, database := glob(t, rsa, "*.rpm")[0], t.TempDir()
		signed := testenv.ReadFile(t, archive)
		testenv.Run(t, "rpm", "--dbpath", database, "--import", rsa+"/RPM-GPG-KEY")
		testenv.WantText(t, testenv.Run(t, "rpm", "--dbpath", database, "--checksig", archive), "signatures OK")
		for part, changed := range map[string]string{
			"header":  strings.Replace(signed, "Apache-2.0", "Apache-3.0", 1),
			"payload": signed[:len(signed)-9] + "different",
		} {
			testenv.WriteFile(t, archive, changed)
			if r := testenv.Try(t, commandIn(dir, "rpm", "--dbpath", database, "--checksig", archive)); r.Status == 0 {
				t.Errorf("rpm takes a changed %s: %v", part, r)
			}
		}
		refuses(rsa, true, "checksum")
		testenv.WriteFile(t, archive, signed)
		testenv.WriteFile(t, rsa+"/repodata/repomd.xml", testenv.ReadFile(t, rsa+"/repodata/repomd.xml")+"\n")
		refuses(rsa, true, "repomd.xml GPG signature verification error")
	})
}

func TestASignatureIsNoOlderThanItsKeyAndNotFromTheFuture(t *testing.T) {
	gpg, dir := testenv.NewGPG(t), tinySite(t, "")
	id := gpg.Generate(t, "dated", "ed25519", "sign", "--faked-system-time", "1600000000!")
	testenv.WriteFile(t, dir+"/key.asc", gpg.Secret(t, id))
	for epoch, want := range map[string]string{
		"": "1600000000", "1700000000": "1700000000", "4000000000": "1600000000",
	} {
		t.Setenv("SOURCE_DATE_EPOCH", epoch)
		index := buildInto(t, dir, "out", signFlag, "key.asc") + "/repodata/repomd.xml"
		testenv.WantText(
			t,
			gpg.Run(t, "", "--status-fd", "1", "--verify", index+".asc", index),
			"VALIDSIG",
			" "+want+" ",
		)
	}
}

func TestABuildThatCannotSignWritesNothing(t *testing.T) {
	gpg, dir := testenv.NewGPG(t), tinySite(t, "")
	id := gpg.Generate(t, "locked", "ed25519", "sign", "--passphrase", "right")
	testenv.WriteFile(t, dir+"/key.gpg", gpg.Run(t, "", "--passphrase", "right", "--export-secret-keys", id))
	for flag, want := range map[string]string{
		signFlag + "=":                "signing needs a key",
		"--sign-passphrase-file=word": "signing needs a key",
		signFlag + "=absent":          "absent: cannot read the key: no such file",
		signFlag + "=key.gpg":         "give one in $NETLAYER_OPENPGP_PASSPHRASE",
	} {
		r := netlayer(t, dir, "build", flag)
		if _, err := os.Stat(dir + "/out"); err == nil || r.Status == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: %v", flag, r)
		}
	}
}
