package kustomize

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

// Build returns the objects of a surveyed kustomization, placed in their source
// files. ok is false after a fault, which has been reported.
func (b *Builder) Build(ctx context.Context, k *Kustomization) (objects []*source.Node, ok bool) {
	if k.broken {
		return nil, false
	}
	if b.AllowRemote {
		// Kustomize clones into TMPDIR, and clears up only if it gets to the end.
		defer fsutil.ScratchAsTMPDIR(ctx)()
	}
	built, err := b.run(ctx, k)
	if err == nil {
		objects, err = newTracer(k).traceAll(built)
	}
	if err != nil {
		// Relative paths keep the message the same in every checkout.
		message := strings.ReplaceAll(err.Error(), Canonical(".")+string(filepath.Separator), "")
		b.Report(ruleBuild.Errorf(k.referenceOfError(message), "kustomize fails: %s",
			strings.Join(strings.Fields(message), " ")))
	}
	return objects, err == nil
}

func (b *Builder) run(ctx context.Context, k *Kustomization) (resmap.ResMap, error) {
	disk := checkedFS{filesys.MakeFsOnDisk(), map[string][]byte{}}
	for _, part := range k.all() {
		for _, m := range slices.Concat([]*manifest{part.file}, part.resources, part.edits) {
			disk.texts[m.path] = m.text
		}
	}
	// Origins lead back to the files. The user's own choices here are bookkeeping too.
	settings := k.settings
	settings.BuildMetadata = []string{types.OriginAnnotations}
	var err error
	if disk.texts[k.file.path], err = json.Marshal(settings); err != nil {
		return nil, err
	}

	// Kustomize cannot be cancelled, so it is left behind instead.
	var built resmap.ResMap
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("%v; look for an empty or misshapen entry", cause)
			}
		}()
		// The default options turn off plugins and Helm, and keep files inside their kustomization.
		options := krusty.MakeDefaultOptions()
		if b.AllowOutside {
			options.LoadRestrictions = types.LoadRestrictionsNone
		}
		var err error
		built, err = krusty.MakeKustomizer(options).Run(disk, Canonical(k.dir))
		done <- err
	}()
	select {
	case err := <-done:
		return built, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// checkedFS gives kustomize the text that the survey decoded and checked.
type checkedFS struct {
	filesys.FileSystem
	texts map[string][]byte
}

// ReadFile holds the other files, a generator's data or a remote base's, to the limits.
func (d checkedFS) ReadFile(path string) ([]byte, error) {
	if text, checked := d.texts[Canonical(path)]; checked {
		return text, nil
	}
	file, err := d.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, source.MaxFileSize+1))
	if len(content) > source.MaxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, source.MaxFileSize>>20)
	}
	for _, fault := range parse.YAML(path, string(content)) {
		if fault != nil && fault.OverLimit {
			return nil, fault
		}
	}
	return content, err
}

// referenceOfError finds the entry whose file kustomize's message names last, as the innermost.
func (k *Kustomization) referenceOfError(message string) source.Position {
	pos, latest := k.start(), 0
	for _, part := range k.all() {
		for _, reference := range part.references {
			for _, quote := range []string{"'", `"`} {
				if at := strings.LastIndex(message, quote+reference.Text+quote); at > latest {
					pos, latest = reference.Pos, at
				}
			}
		}
	}
	return pos
}

var faultyKey = lazy.Regexp(`unknown field "([^"]+)"|Go struct field \S*?(\w+) of type`)

// keyOfError finds the key that a decoder's error names.
func (k *Kustomization) keyOfError(err error) source.Position {
	pos := k.start()
	if match := faultyKey().FindStringSubmatch(err.Error()); match != nil && k.tree() != nil {
		walk(k.tree(), source.Field{}, func(field source.Field, _ *source.Node) {
			if field.Key == match[1]+match[2] {
				pos = field.Pos
			}
		})
	}
	return pos
}
