package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/netlayer/netlayer/internal/cli"
)

const summary = "Bakes Multus, CNI plugins and network definitions into an OS layer"

// file has one name in an archive and another in the RPM.
type file struct {
	name, installed string
	mode            int64
	content         []byte
}

// sharedFiles accompany the binary on every target.
func (r release) sharedFiles(ctx context.Context) ([]file, error) {
	root := cli.NewRoot()
	var bash, zsh, fish bytes.Buffer
	license, licenseErr := os.ReadFile("LICENSE")
	readme, readmeErr := os.ReadFile("README.md")
	notices, noticesErr := thirdPartyLicenses(ctx, "./cmd/netlayer")
	err := errors.Join(licenseErr, readmeErr, noticesErr, root.GenBashCompletionV2(&bash, true),
		root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	if err != nil {
		return nil, err
	}
	files := []file{
		{"LICENSE", "/usr/share/licenses/netlayer/LICENSE", 0o644, license},
		{"THIRD-PARTY-LICENSES", "/usr/share/licenses/netlayer/THIRD-PARTY-LICENSES", 0o644, notices},
		{"README.md", "/usr/share/doc/netlayer/README.md", 0o644, readme},
		{"completions/netlayer.bash", "/usr/share/bash-completion/completions/netlayer", 0o644, bash.Bytes()},
		{"completions/_netlayer", "/usr/share/zsh/site-functions/_netlayer", 0o644, zsh.Bytes()},
		{"completions/netlayer.fish", "/usr/share/fish/vendor_completions.d/netlayer.fish", 0o644, fish.Bytes()},
	}
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		var page bytes.Buffer
		cmd.DisableAutoGenTag = true
		if err := doc.GenMan(cmd, &doc.GenManHeader{Section: "1", Source: "netlayer " + r.version, Date: &r.date},
			&page); err != nil {
			return nil, err
		}
		name := strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1"
		files = append(files, file{"man/" + name, "/usr/share/man/man1/" + name, 0o644, page.Bytes()})
	}
	return files, nil
}

// thirdPartyLicenses gathers the licences and notices of the modules that packages link.
func thirdPartyLicenses(ctx context.Context, packages ...string) ([]byte, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
	list, err := exec.CommandContext(ctx, "go", append([]string{"list", "-deps", "-f", format}, packages...)...).
		Output()
	if err != nil {
		return nil, fmt.Errorf("list the modules of %s: %w", packages, err)
	}
	var all bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(list)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		for _, pattern := range []string{"LICEN[CS]E*", "COPYING*", "NOTICE*"} {
			paths, _ := filepath.Glob(filepath.Join(dir, pattern)) // the patterns are valid
			for _, path := range paths {
				if text, err := os.ReadFile(path); err == nil {
					fmt.Fprintf(&all, "==== %s: %s\n\n%s\n", module, filepath.Base(path), text)
				}
			}
		}
	}
	return all.Bytes(), nil
}
