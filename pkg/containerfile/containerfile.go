// Package containerfile renders a layer as a Containerfile and its build context.
package containerfile

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/layer"
)

const contextDir = "rootfs"

// Write puts Containerfile, Containerfile.fragment and rootfs/ into dir. base is an
// image name that spec.Load has accepted. If it is empty there is no Containerfile, only the fragment.
func Write(ctx context.Context, dir string, l *layer.Layer, base string) error {
	const header = "# Written by netlayer build. Edit the spec instead.\n"
	steps := steps(l, l.ImageVersion(base))
	if base != "" {
		// The platform keeps podman from putting these binaries on a base for another CPU.
		from := fmt.Sprintf("FROM --platform=linux/%s %s\n", l.Arch, strings.TrimPrefix(base, imageref.RegistryPrefix))
		if err := os.WriteFile(filepath.Join(dir, "Containerfile"), []byte(header+from+steps), 0o644); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "Containerfile.fragment"), []byte(header+steps), 0o644); err != nil {
		return err
	}
	for _, group := range l.Groups {
		if err := writeGroup(ctx, filepath.Join(dir, contextDir, group.Name), group); err != nil {
			return err
		}
	}
	return nil
}

// steps has no RUN, so the image builds for any architecture with no emulation or runtime.
func steps(l *layer.Layer, version string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# For linux/%s, from rarely changed to often changed.\n", l.Arch)
	for _, group := range l.Groups {
		fmt.Fprintf(&text, "COPY %s/ /\n", path.Join(contextDir, group.Name))
	}
	fmt.Fprintf(&text, "LABEL %s=%s\n", device.VersionLabel, version)
	fmt.Fprintf(&text, "LABEL %s=%s\n", device.NameLabel, l.Name)
	return text.String()
}
