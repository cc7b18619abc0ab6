// Package blueprint renders the osbuild blueprint that installs a layer's RPM.
// A blueprint's own files cannot reach /usr, so the RPM is its only way in.
package blueprint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/pkg/source"
)

// Blueprint is a blueprint that the RPM is yet to be added to. It stays text, since
// encoding it anew would lose comments, and keys of a newer osbuild.
type Blueprint struct {
	text string
	// packagesAt is the place of the key "packages", if there is one.
	packagesAt  source.Position
	installsRPM bool
	// tree is nil for a new blueprint. A slice of its packages would take == away from callers.
	tree *source.Node
}

// New returns a blueprint with nothing in it.
func New(name, version string) (*Blueprint, error) {
	text, err := encode(document{
		Name: name, Version: cmp.Or(version, "0.0.0"), Description: "Extra pod networks, baked by netlayer",
	})
	const warning = "# This installs no Kubernetes. Set blueprint in the spec to have the package added to your own.\n"
	return &Blueprint{text: warning + text}, err
}

// WithPackage returns the blueprint's text with the RPM added. Its version holds the
// release, so that a stale repository fails the compose.
func (b *Blueprint) WithPackage(name, version string) ([]byte, error) {
	if b.installsRPM {
		return []byte(b.text), nil
	}
	added := packageEntry{Name: name, Version: version}
	merged, err := b.add(added)
	if err != nil {
		return nil, err
	}
	if result, err := decode(merged); err != nil || !slices.Contains(result.Packages, added) {
		return nil, fmt.Errorf("%s: cannot add %s here; write the packages as [[packages]] tables", b.packagesAt, name)
	}
	return []byte(merged), nil
}

func (b *Blueprint) add(added packageEntry) (string, error) {
	if b.packagesAt.Line > 0 {
		lines := strings.Split(b.text, "\n")
		line := &lines[b.packagesAt.Line-1]
		// TOML forbids adding a [[table]] to a list that is written inline.
		if !strings.HasPrefix(strings.TrimSpace(*line), "[") {
			*line = strings.Replace(*line, "[",
				fmt.Sprintf("[{ name = %q, version = %q }, ", added.Name, added.Version), 1)
			return strings.Join(lines, "\n"), nil
		}
	}
	table, err := encode(document{Packages: []packageEntry{added}})
	return strings.TrimRight(b.text, "\n") + "\n\n" + table, err
}

// decode leaves the customizations to osbuild. Its types open the files that they
// name, which may exist on the build host only.
func decode(text string) (document, error) {
	var decoded struct {
		document
		Customizations toml.Primitive `toml:"customizations"`
	}
	_, err := toml.Decode(text, &decoded)
	return decoded.document, err
}

func encode(b document) (string, error) {
	var text strings.Builder
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(b)
	return text.String(), err
}
