package project

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/blueprint"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/rpm"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// LoadOptions say how a spec is read, and override parts of it.
type LoadOptions struct {
	// Strict fails on warnings too.
	Strict bool
	// AllowRemote lets kustomizations fetch remote bases and files, whatever the spec says.
	AllowRemote bool
	// IgnoreK8sAPI turns on the spec's multus.ignore_k8s_api.
	IgnoreK8sAPI bool
	// Locked makes building and publishing fail unless the lock pins exactly what the spec needs.
	Locked bool
	// SkipLockCheck loads the lock without comparing it with the spec, for a caller that will replace it.
	// Building and publishing still verify its pins.
	SkipLockCheck bool
	// Bundle, unless it is nil, overrides $NETLAYER_BUNDLE and the spec's bundle. An empty path means none.
	Bundle *string
	// Progress, if set, receives notes that are not findings.
	Progress io.Writer
}

// Project is a spec and all that it names, with no error in any of it. The values that its methods return are shared
// and must not be changed.
type Project struct {
	spec     *spec.Spec
	networks *nad.Set
	// blueprint and lock are nil if the spec has none.
	blueprint *blueprint.Blueprint
	lock      *spec.Lock
	report    *Report
	options   LoadOptions
}

// Load reads and checks the spec at path, with its networks, blueprint and lock. If the check fails, [errors.As]
// finds a [*CheckError] in the error.
func Load(ctx context.Context, path string, options LoadOptions) (*Project, error) {
	projects, err := LoadAll(ctx, []string{path}, options)
	if err != nil {
		return nil, err
	}
	return projects[0], nil
}

// LoadAll is [Load] for several specs, and reads only once the files that they share. The projects have one
// [Report], as has the [*CheckError], which holds the findings of all the specs.
func LoadAll(ctx context.Context, paths []string, options LoadOptions) ([]*Project, error) {
	r := &Report{Specs: len(paths), strict: options.Strict}
	reporter := progress.New(options.Progress)
	counter := reporter.Count(checkingLabel, len(paths))
	defer counter.End()
	in := newReader(&r.files, options)
	noted := map[*spec.Lock]bool{}
	var projects []*Project
	for _, path := range paths {
		if err := ctx.Err(); err != nil && len(projects) > 0 {
			return nil, err
		}
		p, findings := in.read(ctx, path)
		r.Findings, p.report = append(r.Findings, findings...), r
		r.Networks += len(p.networks.Networks)
		if !options.SkipLockCheck && findings.Count(source.Error) == 0 && !noted[p.lock] {
			if note := cniassets.UpgradeNote(p.spec, p.lock); note != "" {
				reporter.Printf("%s", report.Inert(note))
			}
			noted[p.lock] = true
		}
		projects = append(projects, p)
		counter.Add()
	}
	r.Findings = r.Findings.Sorted()
	if err := r.Err(); err != nil {
		// A cancelled kustomization shows as a finding, which is not the cause.
		return nil, errors.Join(err, ctx.Err())
	}
	return projects, nil
}

// Spec is the spec, with its defaults and the overrides of [LoadOptions] filled in.
func (p *Project) Spec() *spec.Spec { return p.spec }

// Networks are the NADs of the spec and of its manifests.
func (p *Project) Networks() *nad.Set { return p.networks }

// Lock is the spec's lock, or nil if it has none.
func (p *Project) Lock() *spec.Lock { return p.lock }

// Report holds the warnings that loading found.
func (p *Project) Report() *Report { return p.report }

const checkingLabel = "Checking the specs"

// reader reads the specs of one call.
type reader struct {
	files   *source.Files
	options LoadOptions
	// locks are the sound ones by path, since one may serve thousands of specs.
	locks map[string]*spec.Lock
	// reported holds the findings about shared locks, without their cures.
	reported map[source.Finding]bool
}

func newReader(files *source.Files, options LoadOptions) *reader {
	return &reader{
		files: files, options: options, locks: map[string]*spec.Lock{}, reported: map[source.Finding]bool{},
	}
}

func (in *reader) lock(path string) (*spec.Lock, source.Findings) {
	var findings source.Findings
	if in.locks[path] == nil {
		in.locks[path], findings = spec.LoadLock(in.files, path)
	}
	return in.locks[path], findings
}

// isRepeat reports whether another spec has had the same finding about a shared lock. Their cures name different
// specs, and either serves both.
func (in *reader) isRepeat(finding source.Finding) bool {
	finding.Message, _, _ = strings.Cut(finding.Message, "; run ")
	isRepeat := in.reported[finding]
	in.reported[finding] = true
	return isRepeat
}

// read returns as much of the project as could be read. Its networks are never nil.
func (in *reader) read(ctx context.Context, path string) (*Project, source.Findings) {
	files, options := in.files, in.options
	s, findings := spec.Load(files, path)
	if s == nil {
		return &Project{networks: &nad.Set{}}, findings.Sorted()
	}
	s.Multus.IgnoreK8sAPI = s.Multus.IgnoreK8sAPI || options.IgnoreK8sAPI
	s.Kustomize.AllowRemote = s.Kustomize.AllowRemote || options.AllowRemote

	p := &Project{spec: s, options: options}
	var more source.Findings
	p.networks, more = nad.FromSpec(ctx, files, s)
	findings = append(findings, more...)
	if s.Blueprint != "" {
		findings = append(findings, p.readBlueprint(files)...)
	}
	findings = append(findings, p.readLock(in, findings.Count(source.Error) == 0)...)
	return p, check.Run(files, p.networks, s, findings)
}

func (p *Project) readBlueprint(files *source.Files) (findings source.Findings) {
	path := string(p.spec.Blueprint)
	if p.blueprint, findings = blueprint.Read(files, path, rpm.Name(p.spec.Name)); p.blueprint != nil {
		return append(findings, p.blueprint.CheckPlatform(p.spec)...)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		findings[0].Position = p.spec.Tree.At("blueprint")
		findings[0].Message = fmt.Sprintf(
			"there is no blueprint %q; correct the path, which is relative to the spec that names it", path)
	}
	return findings
}

// readLock checks the spec's assets and loads its lock. Only a valid spec can tell whether the lock is stale.
func (p *Project) readLock(in *reader, specIsValid bool) source.Findings {
	var findings source.Findings
	p.lock, findings = in.lock(p.spec.LockFile())
	findings = append(findings, cniassets.Check(p.spec)...)
	if p.options.SkipLockCheck {
		return findings
	}
	findings = append(findings, cniassets.CheckLock(p.spec, p.lock)...)
	// With Locked, obtaining the assets reports the same as errors.
	if p.lock == nil || !specIsValid || len(findings) > 0 || p.options.Locked {
		return findings
	}
	for _, arch := range inputs.LockedArchitectures(p.lock) {
		findings = append(findings, cniassets.Stale(p.assets(nil, nil).Request(arch))...)
	}
	if p.spec.Shares(p.lock) {
		return slices.DeleteFunc(findings, in.isRepeat)
	}
	return findings
}
