package cri

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/node/cni"
)

// Where containerd looks unless its config says otherwise.
const (
	defaultConfDir = "/etc/cni/net.d"
	defaultBinDir  = "/opt/cni/bin"
)

// cniDirs are directories that a config of containerd may name.
type cniDirs struct{ conf, bin []string }

func (d *cniDirs) add(more cniDirs) {
	d.conf, d.bin = cni.MergeDirs(d.conf, more.conf), cni.MergeDirs(d.bin, more.bin)
}

// usersFiles are the templates and drop-ins that may go into the next config, and whatever else the last imported.
func usersFiles(configPath string) (files []string) {
	var last struct{ Imports []string }
	_, _ = toml.DecodeFile(configPath, &last) // There is none before the first start.
	for _, pattern := range slices.Concat([]string{"config*.toml.tmpl", "config*.toml.d/*.toml"}, last.Imports) {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(configPath), pattern)
		}
		matches, _ := filepath.Glob(pattern) // containerd reports a bad pattern.
		files = append(files, matches...)
	}
	return files
}

// dirsNamedIn goes by the text, since a template is not yet TOML. It passes over a value that a template computes.
func dirsNamedIn(files ...string) (dirs cniDirs) {
	comment := regexp.MustCompile(`(?m)^\s*#.*`)
	setting := regexp.MustCompile(`\b(conf_dir|bin_dirs?)["']?\s*=\s*(\[[^\]]*\]|"[^"]*"|'[^']*')`)
	for _, file := range files {
		text, _ := os.ReadFile(file) // A file that cannot be read names nothing.
		for _, found := range setting.FindAllStringSubmatch(comment.ReplaceAllString(string(text), ""), -1) {
			var value table
			if strings.Contains(found[2], "{{") || toml.Unmarshal([]byte(found[1]+"="+found[2]), &value) != nil {
				continue
			}
			confDir, _ := value["conf_dir"].(string)
			dirs.add(cniDirs{conf: []string{confDir}, bin: binDirs(value)})
		}
	}
	return dirs
}
