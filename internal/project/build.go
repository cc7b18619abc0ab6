package project

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/sbom"
	"github.com/netlayer/netlayer/pkg/blueprint"
	"github.com/netlayer/netlayer/pkg/containerfile"
	"github.com/netlayer/netlayer/pkg/layer"
	"github.com/netlayer/netlayer/pkg/rpm"
)

// The outputs that the commands after a build name.
const (
	BlueprintFile = "blueprint.toml"
	RepoDir       = "repo"
)

// Build replaces dir with the outputs for an architecture.
func (p *Project) Build(ctx context.Context, dir, arch string, progress io.Writer) error {
	built, err := SourceDate()
	if err != nil {
		return err
	}
	return fsutil.ReplaceOutput(ctx, dir, func(dir string) error {
		assets, err := p.Assets(ctx, arch, progress)
		if err != nil {
			return err
		}
		l, err := layer.New(p.Spec, p.Networks, assets)
		if err != nil {
			return err
		}
		bill, err := sbom.Encode(p.Spec, assets)
		if err != nil {
			return err
		}
		if err := containerfile.Write(ctx, dir, l, p.pinnedBase(progress)); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, sbom.FileName), bill, 0o644); err != nil {
			return err
		}
		return p.writeForOSBuild(ctx, dir, l, built)
	})
}

func (p *Project) writeForOSBuild(ctx context.Context, dir string, l *layer.Layer, built time.Time) error {
	written, err := rpm.WriteRepo(ctx, filepath.Join(dir, RepoDir), l, built)
	if err != nil {
		return err
	}
	base := p.blueprint
	if base == nil {
		if base, err = blueprint.New(l.Name, l.Version); err != nil {
			return err
		}
	}
	text, err := base.WithPackage(written.Name, written.Version+"-"+written.Release)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, BlueprintFile), text, 0o644)
}

// SourceDate is the time in SOURCE_DATE_EPOCH, and zero if that is not set.
func SourceDate() (time.Time, error) {
	text := os.Getenv("SOURCE_DATE_EPOCH")
	if text == "" {
		return time.Time{}, nil
	}
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return time.Time{}, fmt.Errorf("SOURCE_DATE_EPOCH is %q; set it to seconds since 1970, as from git log -1 --format=%%ct", text)
	}
	return time.Unix(int64(seconds), 0).UTC(), nil
}
