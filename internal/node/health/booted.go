package health

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/host"
)

// bootedImage is the ostree commit or the composefs image that the system runs, if any.
func bootedImage(layer *host.Layer) string {
	deployment, digest := booted(layer)
	// A deployment's directory is named COMMIT.SERIAL.
	commit, _, _ := strings.Cut(deployment, ".")
	return commit + digest
}

// booted is the name of the ostree deployment's directory, or the composefs digest.
// The kernel's arguments come last, since after a soft reboot they are an earlier image's.
func booted(layer *host.Layer) (deployment, digest string) {
	cmdline, _ := os.ReadFile(layer.Path("/proc/cmdline"))
	for argument := range strings.FieldsSeq(string(cmdline)) {
		switch key, value, _ := strings.Cut(argument, "="); key {
		case "ostree":
			linked, _ := os.Readlink(layer.Path(value))
			deployment = filepath.Base(cmp.Or(ostreeRoot(layer), linked))
		case "composefs", "composefs.digest":
			// A question mark only says that fs-verity is optional.
			digest = cmp.Or(composefsRoot(layer), strings.TrimPrefix(value, "?"))
		}
	}
	return deployment, digest
}

// ostreeRoot is the directory of the deployment whose inode ostree noted as it mounted the root.
func ostreeRoot(layer *host.Layer) string {
	// The file is a GVariant dictionary. This key's value is two 64-bit numbers, aligned to 8 bytes.
	noted, _ := os.ReadFile(layer.Path("/run/ostree-booted"))
	_, after, _ := bytes.Cut(noted, []byte("backing-root-device-inode\x00"))
	at := (len(noted) - len(after) + 7) &^ 7
	if len(noted) < at+16 {
		return ""
	}
	dirs, _ := filepath.Glob(layer.Path("/sysroot/ostree/deploy/*/deploy/*")) // The pattern is sound.
	for _, dir := range dirs {
		var stat unix.Stat_t
		if unix.Stat(dir, &stat) == nil && stat.Ino == binary.NativeEndian.Uint64(noted[at+8:]) {
			return dir
		}
	}
	return ""
}

// composefsRoot is the digest that bootc's composefs backend gives as the source of the root's mount.
func composefsRoot(layer *host.Layer) string {
	table, _ := os.ReadFile(layer.Path("/proc/self/mountinfo"))
	mounts, _ := mountinfo.GetMountsFromReader(bytes.NewReader(table), mountinfo.SingleEntryFilter("/"))
	for _, mount := range mounts {
		for _, prefix := range []string{"composefs:", "transient:composefs="} {
			if digest, ok := strings.CutPrefix(mount.Source, prefix); ok {
				return digest
			}
		}
	}
	return ""
}
