package image

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/containers/image/v5/types"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/imageref"
)

// splitPath splits PATH[:TAG], where the path is relative to the working directory.
func splitPath(name string) (path, tag string) {
	return imageref.SplitPath(name, func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	})
}

// withoutColon returns an alias of path that containers/image accepts: it refuses a
// colon, but follows a link, also to find the path's scope in policy.json.
func (c *Client) withoutColon(path string) (string, error) {
	target, err := fsutil.Abs(fsutil.CleanPath(path))
	if err != nil {
		return "", err
	}
	// containers/image would resolve a leading .. against $PWD, which may hold links.
	if strings.HasPrefix(path, "../") {
		path = target
	}
	if !strings.Contains(path, ":") {
		return path, nil
	}
	parent := os.TempDir()
	if strings.Contains(parent, ":") {
		parent = "/tmp"
	}
	dir, err := c.temporaryDir(parent)
	if err != nil {
		return "", err
	}
	link := filepath.Join(dir, "link")
	return link, os.Symlink(target, link)
}

// parsePath has one of containers/image's parsers read PATH[:TAG].
func (c *Client) parsePath(
	name string, parse func(string) (types.ImageReference, error),
) (types.ImageReference, error) {
	path, tag := splitPath(name)
	path, err := c.withoutColon(path)
	if err != nil {
		return nil, err
	}
	if tag != "" {
		path += ":" + tag
	}
	return parse(path)
}
