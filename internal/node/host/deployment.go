package host

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Deployments lists the directories of the ostree deployments that have a boot entry, the default first.
// own is the index of the booted one, or -1.
func (l *Layer) Deployments() (dirs []string, own int) {
	name, _ := l.Booted()
	dirs = bootOrder(l)
	return dirs, slices.IndexFunc(dirs, func(dir string) bool { return filepath.Base(dir) == name })
}

// DeployedAt is when the deployment in dir was made, or zero. A rollback only swaps two deployments, so their age
// tells which was the update.
func DeployedAt(dir string) time.Time {
	// ostree dates the image's own files 1970.
	return ModTime(dir + ".origin")
}

// ModTime is zero for a file that is not there.
func ModTime(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Booted is the name of the ostree deployment's directory, or the composefs digest.
// The kernel's arguments come last, since after a soft reboot they are an earlier image's.
func (l *Layer) Booted() (deployment, digest string) {
	cmdline, _ := os.ReadFile(l.Path("/proc/cmdline"))
	for argument := range strings.FieldsSeq(string(cmdline)) {
		switch key, value, _ := strings.Cut(argument, "="); key {
		case "ostree":
			linked, _ := os.Readlink(l.Path(value))
			deployment = filepath.Base(cmp.Or(ostreeRoot(l), linked))
		case "composefs", "composefs.digest":
			// A question mark only says that fs-verity is optional.
			digest = cmp.Or(composefsRoot(l), strings.TrimPrefix(value, "?"))
		}
	}
	return deployment, digest
}

// ostreeRoot is the directory of the deployment whose inode ostree noted as it mounted the root.
func ostreeRoot(layer *Layer) string {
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
func composefsRoot(layer *Layer) string {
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

// bootOrder lists the directories of the deployments that have a boot entry, the default first.
func bootOrder(layer *Layer) (dirs []string) {
	versions := map[string]int{}
	entries, _ := filepath.Glob(layer.Path("/boot/loader/entries/*.conf")) // The pattern is sound.
	for _, entry := range entries {
		text, _ := os.ReadFile(entry) // One that cannot be read names no deployment.
		dir, version := "", 0
		for line := range strings.Lines(string(text)) {
			words := strings.Fields(line)
			for _, word := range words {
				if link, ok := strings.CutPrefix(word, "ostree="); ok && words[0] == "options" {
					dir, _ = filepath.EvalSymlinks(layer.Path("/sysroot", link))
				} else if words[0] == "version" {
					version, _ = strconv.Atoi(word)
				}
			}
		}
		if dir != "" {
			dirs, versions[dir] = append(dirs, dir), version
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return cmp.Compare(versions[b], versions[a]) })
	return dirs
}
