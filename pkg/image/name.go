package image

import (
	"errors"
	"fmt"
	"strings"

	"github.com/containers/image/v5/directory"
	"github.com/containers/image/v5/docker"
	dockerarchive "github.com/containers/image/v5/docker/archive"
	"github.com/containers/image/v5/docker/reference"
	ociarchive "github.com/containers/image/v5/oci/archive"
	"github.com/containers/image/v5/oci/layout"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	"github.com/containers/image/v5/types"
	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/internal/lazy"
)

// HasTransport reports whether name starts with a transport of
// containers-transports(5). Any other name is a registry reference.
func HasTransport(name string) bool { return imageref.HasTransport(name) }

var withPassword = lazy.Regexp(`:.*@.*/`)

// refuseCredentials keeps a password in a name out of every later message.
func refuseCredentials(name string) error {
	transport, rest := imageref.SplitTransport(name)
	if transport == imageref.Registry && withPassword().MatchString(rest) {
		return errors.New("an image's name cannot hold credentials; use podman login or --authfile")
	}
	return nil
}

// parseSource turns a name into something to read. A registry is asked for the
// pinned digest, if there is one, wherever the tag has moved since.
func (c *Client) parseSource(name string, pin digest.Digest) (types.ImageReference, error) {
	switch transport, rest := imageref.SplitTransport(name); transport {
	case imageref.Registry:
		named, err := c.parseRegistryName(name)
		if err != nil {
			return nil, err
		}
		if digested, ok := named.(reference.Digested); ok {
			pin = digested.Digest()
		}
		if pin != "" {
			if named, err = reference.WithDigest(reference.TrimNamed(named), pin); err != nil {
				return nil, err
			}
		}
		return docker.NewReference(named)
	case imageref.Layout:
		return c.parsePath(rest, layout.ParseReference)
	case imageref.Archive:
		return c.parsePath(rest, ociarchive.ParseReference)
	case imageref.Storage:
		return parseStorage(rest)
	case imageref.Dir:
		return directory.NewReference(rest)
	case imageref.DockerArchive:
		return c.parsePath(rest, dockerarchive.ParseReference)
	default:
		return nil, fmt.Errorf(
			"netlayer cannot read the %s transport; copy the image to a registry or an oci: directory with skopeo",
			transport)
	}
}

// parseRegistryName never guesses a registry: devices would run whatever
// someone else keeps there under that name.
func (c *Client) parseRegistryName(name string) (reference.Named, error) {
	_, rest := imageref.SplitTransport(name)
	named, err := reference.ParseNormalizedNamed(rest)
	if err != nil {
		return nil, fmt.Errorf("%w; write HOST/REPOSITORY:TAG, or start with a transport such as oci", err)
	}
	if !HasTransport(name) && !strings.HasPrefix(rest, reference.Domain(named)+"/") {
		short := reference.FamiliarName(named)
		alias, _, err := sysregistriesv2.ResolveShortNameAlias(c.system, short)
		if err != nil {
			return nil, err
		}
		if alias == nil && strings.HasSuffix(rest, ".tar") {
			return nil, fmt.Errorf("the name has no registry; for a file, write oci-archive:%s", rest)
		}
		if alias == nil {
			return nil, fmt.Errorf("the name has no registry; write it in full, as in registry.example.com/%s", rest)
		}
		if named, err = reference.ParseNamed(alias.Name() +
			strings.TrimPrefix(named.String(), named.Name())); err != nil {
			return nil, err
		}
	}
	return reference.TagNameOnly(named), nil
}
