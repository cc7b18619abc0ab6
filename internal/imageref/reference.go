package imageref

import (
	_ "crypto/sha256" // go-digest validates only the algorithms that are linked
	_ "crypto/sha512"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
)

// IsReference reports whether name is [docker://]REPOSITORY[:TAG][@DIGEST].
func IsReference(name string) bool {
	_, ok := repository(name)
	return ok
}

// WithDigest puts a digest in place of a registry reference's tag. It fails for a name of another transport.
func WithDigest(name, digest string) (string, bool) {
	if HasTransport(name) && !strings.HasPrefix(name, RegistryPrefix) {
		return "", false
	}
	untagged, ok := repository(name)
	if !ok {
		return "", false
	}
	return untagged + "@" + digest, true
}

// repository returns a valid reference as it is spelled, without its tag and digest.
func repository(name string) (string, bool) {
	bare := strings.TrimPrefix(name, RegistryPrefix)
	// A spec may have dots anywhere inside a host, where the grammar allows only hyphens. With an underscore,
	// the first component is no host.
	if host, path, found := strings.Cut(bare, "/"); found && !strings.Contains(host, "_") {
		bare = strings.ReplaceAll(host, ".", "-") + "/" + path
	}
	// Unlike reference.Parse, the pattern leaves the limit on a name's length to whoever opens the image.
	match := reference.ReferenceRegexp.FindStringSubmatch(bare)
	if match == nil {
		return "", false
	}
	repo, sum := match[1], match[3]
	if sum != "" && (sum != Digest(name) || digest.Digest(sum).Validate() != nil) {
		return "", false
	}
	return name[:len(name)-len(bare)+len(repo)], true
}

// Digest returns the SHA-256 or SHA-512 digest in a name of any transport, or "". It does not validate it.
func Digest(name string) string {
	for _, algorithm := range []string{"sha256:", "sha512:"} {
		if _, encoded, found := strings.Cut(name, "@"+algorithm); found {
			return algorithm + encoded
		}
	}
	return ""
}

// ClaimedDigest is Digest for a name that nothing has validated. It also returns a malformed digest, so that
// reading the image fails on it. An archive's @INDEX is no digest.
func ClaimedDigest(name string) string {
	if _, claimed, _ := strings.Cut(name, "@"); strings.HasPrefix(claimed, "sha") {
		return claimed
	}
	return ""
}
