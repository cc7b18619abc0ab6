// Command release writes what a release consists of: an archive for each target,
// an RPM for each Linux one, an image, the asset bundle and their checksums.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/cli"
	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/inputs"
)

type release struct {
	version, ldflags string
	targets          []string
	date             time.Time
}

func main() {
	version := flag.String("version", "", "the release, as vMAJOR.MINOR.PATCH")
	ldflags := flag.String("ldflags", "", "flags for the linker")
	targets := flag.String("targets", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "the systems to build for")
	dir := flag.String("o", "dist", "the directory to write")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	date, err := inputs.SourceDate()
	if err == nil {
		r := release{
			strings.TrimPrefix(*version, "v"), *ldflags, strings.Split(*targets, ","),
			time.Unix(max(date.Unix(), 1), 0).UTC(),
		}
		err = fsutil.ReplaceOutput(ctx, *dir, func(dir string) error { return r.write(ctx, dir) })
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func (r release) write(ctx context.Context, dir string) error {
	shared, err := r.sharedFiles(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Packing the binaries that netlayer carries")
	payload, licenses, err := makePayload(ctx)
	if err != nil {
		return err
	}
	shared = append(shared, file{"CARRIED-LICENSES", "/usr/share/licenses/netlayer/CARRIED-LICENSES", 0o644, licenses})
	scratch, err := fsutil.NewScratch(os.TempDir())
	if err != nil {
		return err
	}
	defer scratch.Close()
	overlay, err := writeOverlay(scratch.Path, payload)
	if err != nil {
		return err
	}
	var architectures []string
	installed := map[string][]file{}
	for _, target := range r.targets {
		system, arch, _ := strings.Cut(target, "/")
		fmt.Fprintln(os.Stderr, "Building netlayer for", target)
		binary, err := compile(ctx, dir, "./cmd/netlayer", system, arch, "-overlay", overlay, "-ldflags", r.ldflags)
		if err != nil {
			return err
		}
		files := append([]file{{"netlayer", "/usr/bin/netlayer", 0o755, binary}}, shared...)
		if err := r.writeArchive(filepath.Join(dir, fmt.Sprintf("netlayer_%s_%s_%s.tar.gz", r.version, system, arch)),
			files); err != nil {
			return err
		}
		if system == "linux" {
			architectures = append(architectures, arch)
			installed[arch] = files
			if err := r.writeRPM(dir, arch, files); err != nil {
				return err
			}
		}
	}
	if err := r.writeImage(ctx, dir, installed); err != nil {
		return err
	}
	bundle := []string{
		"bundle", "--arch", strings.Join(architectures, ","), "-o",
		filepath.Join(dir, fmt.Sprintf("netlayer_%s_assets.tar.gz", r.version)),
	}
	if cli.Run(ctx, bundle, nil, os.Stderr, os.Stderr) != 0 {
		return errors.New("the asset bundle was not written")
	}
	return writeChecksums(dir)
}

func compile(ctx context.Context, dir, program, system, arch string, flags ...string) ([]byte, error) {
	path := filepath.Join(dir, filepath.Base(program))
	defer os.Remove(path)
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-o", path}, flags, []string{program})...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("build %s for %s/%s: %w", program, system, arch, err)
	}
	return os.ReadFile(path)
}

func writeChecksums(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var list strings.Builder
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		fmt.Fprintf(&list, "%x  %s\n", sha256.Sum256(content), entry.Name())
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), []byte(list.String()), 0o644)
}
