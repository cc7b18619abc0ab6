package health

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/node/host"
)

// rollbackDir finds the ostree deployment that this one replaced. It is empty if there is none, or if this is
// itself the one that the device has returned to. onOstree is false if the deployments cannot be told.
func rollbackDir(layer *host.Layer) (dir string, onOstree bool) {
	name, _ := booted(layer)
	dirs := bootOrder(layer)
	i := slices.IndexFunc(dirs, func(dir string) bool { return filepath.Base(dir) == name })
	if i < 0 || i == len(dirs)-1 {
		return "", i >= 0
	}
	// A rollback only swaps the two, so their age tells which was the update. ostree dates every other file 1970.
	own, err := os.Stat(dirs[i] + ".origin")
	next, nextErr := os.Stat(dirs[i+1] + ".origin")
	if err == nil && nextErr == nil && next.ModTime().After(own.ModTime()) {
		return "", true
	}
	return dirs[i+1], true
}

// bootOrder lists the directories of the deployments that have a boot entry, the default first.
func bootOrder(layer *host.Layer) (dirs []string) {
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
