package cniassets

import (
	"cmp"
	"context"
	_ "embed" // for goLicense
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/pkg/cniassets/internal/gobuild"
)

// goLicense covers the runtime and standard library. It is not read from GOROOT,
// from which distributions move it.
//
//go:embed go-license.txt
var goLicense string

// Records keep the licences of dependencies apart, in a directory. An Asset has them in one file.
const (
	thirdPartyDir  = "modules/"
	thirdPartyFile = "THIRD-PARTY-LICENSES"
)

var licenseName = lazy.Regexp(`(?i)^((un)?licen[cs]e|copying|copyright|notice|patents)([-_][a-z0-9.]+)?(\.(md|txt|` +
	`rst|bsd|mit|apache2?|docs|lesser))?$`)

func isLicense(name string) bool {
	return licenseName().MatchString(name) && !strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, ".sh")
}

// moduleLicenses stores the licences that are in or above the packages of one binary.
func moduleLicenses(c cache, packages []gobuild.Package) ([]File, error) {
	standard, err := c.putText(thirdPartyDir+"go/LICENSE", goLicense)
	if err != nil {
		return nil, err
	}
	licenses, seen := []File{standard}, map[string]bool{}
	for _, pkg := range packages {
		root, prefix := pkg.Module.Dir, thirdPartyDir+pkg.Module.Path
		if pkg.Module.Main {
			prefix = ""
		}
		for dir := pkg.Dir; strings.HasPrefix(dir, root) && !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			found, err := dirLicenses(c, dir, path.Join(".", prefix, strings.TrimPrefix(dir, root)))
			if err != nil {
				return nil, err
			}
			licenses = append(licenses, found...)
		}
	}
	return sortedFiles(licenses), nil
}

func dirLicenses(c cache, dir, prefix string) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var licenses []File
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !isLicense(entry.Name()) {
			continue
		}
		file, err := c.putFile(path.Join(prefix, entry.Name()), filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		licenses = append(licenses, file)
	}
	return licenses, nil
}

// joinThirdParty replaces the dependencies' licences by one file, which gives
// each text once below the names of all that have it.
func joinThirdParty(ctx context.Context, c cache, licenses []File) ([]File, error) {
	var own, distinct []File
	holders := map[string][]string{}
	for _, license := range licenses {
		name, thirdParty := strings.CutPrefix(license.Name, thirdPartyDir)
		if !thirdParty {
			own = append(own, license)
			continue
		}
		if holders[license.SHA256] == nil {
			distinct = append(distinct, license)
		}
		holders[license.SHA256] = append(holders[license.SHA256], name)
	}
	if len(distinct) == 0 {
		return own, nil
	}
	var joined strings.Builder
	rule := strings.Repeat("=", 80)
	for _, license := range distinct {
		fmt.Fprintf(&joined, "%s\n%s\n%[1]s\n\n", rule, strings.Join(holders[license.SHA256], "\n"))
		if err := license.writer(ctx)(&joined); err != nil {
			return nil, err
		}
		joined.WriteString("\n")
	}
	// What a release carries needs no cache.
	if distinct[0].Path == "" {
		return sortedFiles(append(own, textFile(thirdPartyFile, joined.String()))), nil
	}
	file, err := c.putText(thirdPartyFile, joined.String())
	return sortedFiles(append(own, file)), err
}

// sortedFiles orders files by name, and keeps the first of each name.
func sortedFiles(files []File) []File {
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(files, func(a, b File) bool { return a.Name == b.Name })
}
