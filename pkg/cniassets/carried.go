package cniassets

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"

	"github.com/netlayer/netlayer/internal/carried"
)

// Carry is WriteBundle for the inside of a released netlayer. Only netlayer's own release can call it.
func Carry(ctx context.Context, w *carried.Writer, req Request, architectures []string) error {
	index, err := newBundleIndex(ctx, req, architectures)
	if err != nil {
		return err
	}
	files := index.files(func(bundleAsset) bool { return true })
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		if err := w.Add(file.SHA256, file.writer(ctx)); err != nil {
			return err
		}
		if info, err := buildinfo.ReadFile(file.Path); err == nil {
			if err := carried.AddNote(w, carried.BuildInfo+file.SHA256, info); err != nil {
				return err
			}
		}
	}
	return carried.AddNote(w, carried.Assets, index)
}

// carriedIndex is nil if nothing is carried, and empty if it is damaged.
func (b *Batch) carriedIndex() *bundleIndex {
	if b.carried == nil && carried.Present() {
		index, _ := carried.Note[bundleIndex](carried.Assets)
		b.carried = &index
	}
	return b.carried
}

// chooseGo takes the carried binaries' Go if neither a lock nor a bundle gives one. A lock pins one Go for all
// modules, so if another module cannot be compiled with that one, all are compiled with the user's own.
func (o *obtainer) chooseGo(ctx context.Context, recipes []recipe) {
	if o.carried == nil || o.Lock != nil || o.bundle != nil {
		return
	}
	o.chosenGo = o.carried.Go
	i := slices.IndexFunc(recipes, func(r recipe) bool {
		_, misfit := o.fromCarried(&r)
		return r.module != "" && misfit != nil
	})
	if i < 0 || o.chosenGo == "" {
		return
	}
	if _, err := exec.LookPath("go"); err != nil {
		return
	}
	if _, err := o.toolchain(ctx, o.chosenGo); err == nil {
		return
	}
	if own, err := o.toolchain(ctx, ""); err == nil {
		o.progress.Printf("%s must be compiled, and %s, which built the binaries that this release carries, "+
			"cannot be had; compiling all with %s, as %s=1 does for every spec",
			recipes[i].name, o.chosenGo, own.Version, carried.OffVariable)
	}
	o.chosenGo = ""
}

func (o *obtainer) needsCache(recipes []recipe) bool {
	return o.carried == nil || o.bundle != nil || slices.ContainsFunc(recipes, func(r recipe) bool {
		_, misfit := o.fromCarried(&r)
		return misfit != nil
	})
}

// fromCarriedOrModule compiles only what the release does not carry.
func (o *obtainer) fromCarriedOrModule(ctx context.Context, r *recipe) ([]record, error) {
	if o.carried == nil {
		return o.fromModule(ctx, r)
	}
	records, misfit := o.fromCarried(r)
	if misfit == nil {
		r.compiler = o.carried.Go
		return records, nil
	}
	records, err := o.fromModule(ctx, r)
	if _, lacksGo := errors.AsType[machineError](err); lacksGo || isCacheError(err) {
		return nil, fmt.Errorf("%s must be compiled, as %w\n%w", r.name, misfit, err)
	}
	if err == nil && errors.Is(misfit, errCarriedDamaged) {
		o.progress.Printf("warning: %s was compiled, as %v", r.name, misfit)
	}
	return records, err
}

var errCarriedDamaged = errors.New(
	"the copy inside this netlayer is damaged; download netlayer again, and compare it with SHA256SUMS")

// fromCarried returns the records, or else why they do not fit and the cure.
func (o *obtainer) fromCarried(r *recipe) ([]record, error) {
	if r.source != defaultSource {
		return nil, fmt.Errorf("the spec takes it from its own %s, which no release carries; "+
			"to need no Go, give it as a path or an image", r.source)
	}
	held := o.carried.find(r, o.Arch)
	if held == nil {
		return nil, errCarriedDamaged
	}
	otherPin := func(pinned, has string) error {
		return fmt.Errorf("the lock pins %s and this release carries %s; to move the pins to what it carries, run %s",
			pinned, has, lockCommand(o.Spec))
	}
	if held.Version != r.version {
		return nil, otherPin(r.version, held.Version)
	}
	if locked := o.lockedGo(r); locked != "" && locked != o.carried.Go {
		return nil, otherPin(locked, "a build by "+o.carried.Go)
	} else if locked == "" && o.Lock == nil && o.bundle == nil {
		return nil, errors.New("one Go builds all modules, and another must be compiled")
	}
	var records []record
	for _, binary := range r.binaries {
		i := slices.IndexFunc(held.Records, func(rec record) bool { return rec.Binary.Name == binary })
		if i < 0 {
			return nil, errCarriedDamaged
		}
		rec := held.Records[i]
		switch {
		case rec.Digest != r.digest:
			return nil, otherPin(r.digest, rec.Digest)
		case !r.pinAllows(o.Arch, rec.Binary):
			return nil, otherPin("a "+binary+" with the SHA-256 "+r.pins[o.Arch][binary], rec.Binary.SHA256)
		case slices.ContainsFunc(rec.files(), func(file *File) bool { return carried.Find(file.SHA256) == nil }):
			return nil, errCarriedDamaged
		}
		records = append(records, rec)
	}
	return records, nil
}
