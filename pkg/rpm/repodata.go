package rpm

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/rpmpack"
	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/pkg/layer"
)

// The types below are the parts of the rpm-md format that dnf reads. rpmpack writes no repository.

type repomd struct {
	XMLName  xml.Name    `xml:"http://linux.duke.edu/metadata/repo repomd"`
	Revision string      `xml:"revision"`
	Data     []repomdRef `xml:"data"`
}

type repomdRef struct {
	Type      string   `xml:"type,attr"`
	Checksum  checksum `xml:"checksum"`
	Location  location `xml:"location"`
	Timestamp int64    `xml:"timestamp"`
	Size      int64    `xml:"size"`
}

type primary struct {
	XMLName      xml.Name       `xml:"http://linux.duke.edu/metadata/common metadata"`
	RPMNamespace string         `xml:"xmlns:rpm,attr"`
	Count        int            `xml:"packages,attr"`
	Package      primaryPackage `xml:"package"`
}

type primaryPackage struct {
	Type        string   `xml:"type,attr"`
	Name        string   `xml:"name"`
	Arch        string   `xml:"arch"`
	Version     version  `xml:"version"`
	Checksum    checksum `xml:"checksum"`
	Summary     string   `xml:"summary"`
	Description string   `xml:"description"`
	Time        struct {
		File  int64 `xml:"file,attr"`
		Build int64 `xml:"build,attr"`
	} `xml:"time"`
	Size struct {
		Package   int64 `xml:"package,attr"`
		Installed int64 `xml:"installed,attr"`
	} `xml:"size"`
	Location  location     `xml:"location"`
	License   string       `xml:"format>rpm:license"`
	SourceRPM string       `xml:"format>rpm:sourcerpm"`
	Provides  []relation   `xml:"format>rpm:provides>rpm:entry"`
	Conflicts []relation   `xml:"format>rpm:conflicts>rpm:entry"`
	Header    *headerRange `xml:"format>rpm:header-range"`
}

// headerRange is where the main header lies in the RPM.
type headerRange struct {
	Start int `xml:"start,attr"`
	End   int `xml:"end,attr"`
}

type filelists struct {
	XMLName xml.Name `xml:"http://linux.duke.edu/metadata/filelists filelists"`
	Count   int      `xml:"packages,attr"`
	Package struct {
		ID      string       `xml:"pkgid,attr"`
		Name    string       `xml:"name,attr"`
		Arch    string       `xml:"arch,attr"`
		Version version      `xml:"version"`
		Files   []listedFile `xml:"file"`
	} `xml:"package"`
}

type listedFile struct {
	Type string `xml:"type,attr,omitempty"`
	Path string `xml:",chardata"`
}

type version struct {
	Epoch   string `xml:"epoch,attr,omitempty"`
	Version string `xml:"ver,attr,omitempty"`
	Release string `xml:"rel,attr,omitempty"`
}

type relation struct {
	Name  string `xml:"name,attr"`
	Flags string `xml:"flags,attr,omitempty"`
	version
}

type checksum struct {
	Type  string `xml:"type,attr"`
	PkgID string `xml:"pkgid,attr,omitempty"`
	Value string `xml:",chardata"`
}

type location struct {
	Href string `xml:"href,attr"`
}

func writeRepodata(
	dir string, p Package, meta rpmpack.RPMMetaData, files []layer.File, archive *digester, header *headerRange,
) error {
	built := meta.BuildTime.Unix()
	entry := primaryPackage{
		Type: "rpm", Name: p.Name, Arch: p.Arch, Version: version{"0", p.Version, p.Release},
		Checksum: checksum{"sha256", "YES", archive.sum()},
		Summary:  meta.Summary, Description: meta.Description, License: meta.Licence,
		Location:  location{p.FileName()},
		SourceRPM: strings.TrimSuffix(p.FileName(), p.Arch+".rpm") + "src.rpm",
		Provides:  relations(meta.Provides), Conflicts: relations(meta.Conflicts), Header: header,
	}
	entry.Time.File, entry.Time.Build, entry.Size.Package = built, built, archive.size

	list := filelists{Count: 1}
	list.Package.ID, list.Package.Name, list.Package.Arch, list.Package.Version = archive.sum(), p.Name, p.Arch,
		entry.Version
	for _, file := range files {
		listed := listedFile{Path: file.Path}
		if file.Mode.IsDir() {
			listed.Type = "dir"
		}
		list.Package.Files = append(list.Package.Files, listed)
		entry.Size.Installed += file.Size
	}

	if err := os.Mkdir(filepath.Join(dir, "repodata"), 0o755); err != nil {
		return err
	}
	primaryRef, err := writeXML(dir, "primary",
		primary{RPMNamespace: "http://linux.duke.edu/metadata/rpm", Count: 1, Package: entry}, built)
	if err != nil {
		return err
	}
	listRef, err := writeXML(dir, "filelists", list, built)
	if err != nil {
		return err
	}
	_, err = writeXML(dir, "repomd", repomd{Revision: p.Release, Data: []repomdRef{primaryRef, listRef}}, built)
	return err
}

func relations(from rpmpack.Relations) []relation {
	var all []relation
	for _, r := range from {
		entry := relation{Name: r.Name}
		if ver, release, exact := strings.Cut(r.Version, "-"); exact {
			entry.Flags, entry.version = "EQ", version{"0", ver, release}
		}
		all = append(all, entry)
	}
	return all
}

func writeXML[T primary | filelists | repomd](dir, kind string, document T, built int64) (repomdRef, error) {
	body, err := xml.MarshalIndent(document, "", "  ")
	if err != nil {
		return repomdRef{}, err
	}
	text := []byte(xml.Header + string(body) + "\n")
	sum := checksum{Type: "sha256", Value: digest.SHA256.FromBytes(text).Encoded()}
	ref := repomdRef{kind, sum, location{"repodata/" + kind + ".xml"}, built, int64(len(text))}
	return ref, os.WriteFile(filepath.Join(dir, ref.Location.Href), text, 0o644)
}
