package device

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

// fakes stand in for ssh and the device's programs. The device is away for one call after its reboot.
var fakes = map[string]string{
	"ssh": `case " $* " in *" -O exit "*) exit;; esac
		if rm "$DEVICE/away" 2>/dev/null; then exit 255; fi
		for script; do :; done; USER=admin exec sh -c "$script"`,
	"sudo": `test "$1" = -n; shift; ROOT=yes exec "$@"`,
	"cat": `for file; do case $file in
		/proc/sys/kernel/random/boot_id) file=$DEVICE/boots;; /usr/lib/* | /run/*) file=$DEVICE$file;; esac
		/bin/cat "$file"; done`,
	"journalctl": `cat "$DEVICE/journal"`,
	"systemctl":  `test "$*" = reboot; echo again >>"$DEVICE/boots"; touch "$DEVICE/away"; exit 255`,
	"bootc": `test "$ROOT" = yes
		if [ "$1" = status ]; then cat "$DEVICE/status"; else printf '[%s]' "$@" >>"$DEVICE/calls"; fi`,
}

func newFakeBootc(t *testing.T, status string) (b *Bootc, dir string) {
	t.Helper()
	dir = testenv.WriteFiles(t, map[string]string{"status": status, "boots": "first\n"})
	for name, script := range fakes {
		testenv.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh -e\n"+script+"\n"), 0o755))
	}
	t.Setenv("DEVICE", dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return &Bootc{Shell: NewShell(t, []string{"ssh"}, "canary", time.Minute)}, dir
}

func TestBootcKeepsTheSignaturePolicyAndTheTransport(t *testing.T) {
	b, dir := newFakeBootc(t, `{"status": {"staged": null,
		"booted": {"image": {"image":
			{"image": "registry.example.com:5000/edge:2", "transport": "registry", "signature": "containerPolicy"}}},
		"rollback": {"image": {"image": {"image": "/mnt/it's $here.tar", "transport": "oci-archive"}}}}}`)
	booted, rollback, err := b.Deployments()
	if err != nil || booted != "registry.example.com:5000/edge:2" || rollback != "oci-archive:/mnt/it's $here.tar" {
		t.Fatalf("got %q and %q: %v", booted, rollback, err)
	}
	b.Switch(t, rollback)
	b.Rollback(t)
	const want = "[switch][--enforce-container-sigpolicy][--transport][oci-archive][--][/mnt/it's $here.tar][rollback]"
	if got := testenv.ReadFile(t, filepath.Join(dir, "calls")); got != want {
		t.Errorf("bootc got %s", got)
	}
	if got := testenv.ReadFile(t, filepath.Join(dir, "boots")); got != "first\nagain\nagain\n" {
		t.Errorf("the boots are %q", got)
	}
}

func TestBootcRefusesADeviceThatItCannotSwitch(t *testing.T) {
	for status, want := range map[string]string{
		`{"booted": {"image": null}, "rollback": null}`: "no booted image",
		`{"booted": {"image": {"image": {"image": "edge:1"}}}, "rollback": {"image": {"image": {"image": "edge:2"}}},
			"rollbackQueued": true}`: "did not boot its default image, edge:2",
	} {
		b, _ := newFakeBootc(t, `{"status": `+status+`}`)
		_, _, err := b.Deployments()
		testenv.WantError(t, err, want)
	}
}

func TestAFailedScriptIsNoLostConnection(t *testing.T) {
	b, dir := newFakeBootc(t, "")
	if out, err := b.Try("false; echo goes on"); err == nil || out != "" || errors.Is(err, ErrUnreachable) {
		t.Errorf("a failed script gave %q: %v", out, err)
	}
	testenv.WriteFile(t, filepath.Join(dir, "away"), "")
	if _, err := b.Try("true"); !errors.Is(err, ErrUnreachable) {
		t.Errorf("a lost connection gave %v", err)
	}
}
