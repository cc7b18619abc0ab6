package kustomize

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

// remote matches all that kustomize would hand to HTTP or to git, in lower case.
var remote = lazy.Regexp(`^(git::|https?:|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@[^/:]*[/:]|github\.com[/:])`)

// role is what a kustomization wants of a path.
type role uint8

const (
	resource role = iota
	edit
	plugin
	data
)

// Survey reads the kustomization in dir and all that it refers to, and reports
// what would stop a build or must not be built. dir must have a FileIn.
func (b *Builder) Survey(dir string) *Kustomization {
	if b.dirs == nil {
		b.dirs, b.manifests, b.used = map[string]*Kustomization{}, map[string]*manifest{}, map[string]bool{}
	}
	id := Canonical(dir)
	if k := b.dirs[id]; k != nil {
		return k
	}
	k := &Kustomization{dir: dir, file: b.load(FileIn(dir))}
	b.dirs[id] = k
	s := surveyor{b, k}
	if k.broken = k.file.broken; !k.broken {
		s.survey()
	}
	k.inclusions = 1
	for _, child := range k.children {
		k.inclusions += child.inclusions
	}
	if k.inclusions > MaxInclusions && !k.broken {
		k.broken = true
		b.Malformed(&parse.Error{
			Pos:       k.start(),
			OverLimit: true,
			Message:   "the kustomization includes others more than 1000 times over; flatten it",
		})
	}
	return k
}

func (b *Builder) load(path string) *manifest {
	id := Canonical(path)
	if m := b.manifests[id]; m != nil {
		return m
	}
	text, findings := b.Files.Read(path)
	b.Report(findings...)
	m := &manifest{name: path, path: id, text: text, broken: len(findings) > 0}
	b.manifests[id] = m
	for document, err := range parse.Documents(path, string(text)) {
		if err != nil {
			m.broken = true
			b.Malformed(err)
		} else {
			m.documents = append(m.documents, document)
		}
	}
	return m
}

// tree is the kustomization's own document, or nil.
func (k *Kustomization) tree() *source.Node {
	if len(k.file.documents) == 0 {
		return nil
	}
	return k.file.documents[0]
}

func (k *Kustomization) start() source.Position {
	if tree := k.tree(); tree != nil {
		return tree.Pos
	}
	return source.Position{File: FileIn(k.dir)}
}

// surveyor follows the references of one kustomization.
type surveyor struct {
	*Builder
	k *Kustomization
}

func (s surveyor) refuse(rule source.Rule, pos source.Position, format string, args ...any) {
	s.k.broken = true
	s.Report(rule.Errorf(pos, format, args...))
}

const renderCure = "run kustomize build yourself, and give netlayer its output"

// survey takes the references from kustomize's own reading of the file, so that
// no spelling means more to kustomize than to this.
func (s surveyor) survey() {
	settings := &s.k.settings
	if err := settings.Unmarshal(s.k.file.text); err != nil {
		s.refuse(ruleBuild, s.k.keyOfError(err), "kustomize cannot read this: %v", err)
		return
	}
	settings.FixKustomization()
	if settings.CheckEmpty() != nil {
		s.refuse(ruleBuild, s.k.start(), "kustomize refuses an empty kustomization; list its files under resources")
	}
	if len(settings.HelmCharts) > 0 {
		s.refuse(rulePlugin, s.k.tree().At("helmCharts"),
			"the charts need Helm, and netlayer runs no program for a kustomization; "+renderCure)
	}
	written := map[string]*source.Node{}
	if tree := s.k.tree(); tree != nil {
		walk(tree, source.Field{}, func(_ source.Field, node *source.Node) { written[node.Text] = node })
	}
	each := func(as role, visit func(*source.Node, role), texts ...string) {
		for _, text := range texts {
			if node := written[text]; text != "" && node != nil {
				visit(node, as)
			} else if text != "" {
				visit(&source.Node{Kind: source.String, Text: text, Pos: s.k.start()}, as)
			}
		}
	}
	each(resource, s.follow, slices.Concat(settings.Resources, settings.Components)...)
	each(plugin, s.inlineOrFollow, slices.Concat(settings.Generators, settings.Transformers, settings.Validators)...)
	each(edit, s.follow, slices.Concat(settings.Configurations, settings.Crds, []string{settings.OpenAPI["path"]})...)
	for _, patch := range settings.PatchesStrategicMerge { //nolint:staticcheck // kustomize still follows it
		each(edit, s.inlineOrFollow, string(patch))
	}
	for _, patch := range slices.Concat(settings.Patches,
		settings.PatchesJson6902) { //nolint:staticcheck // kustomize still follows it
		each(edit, s.follow, patch.Path)
		each(edit, s.inline, patch.Patch)
	}
	for _, replacement := range settings.Replacements {
		each(edit, s.follow, replacement.Path)
	}
	var generators []types.GeneratorArgs
	for _, generator := range settings.ConfigMapGenerator {
		generators = append(generators, generator.GeneratorArgs)
	}
	for _, generator := range settings.SecretGenerator {
		generators = append(generators, generator.GeneratorArgs)
	}
	for _, generator := range generators {
		each(data, s.follow,
			slices.Concat(generator.FileSources, generator.EnvSources, []string{generator.EnvSource})...)
	}
}

func isRemote(reference string) bool { return remote().MatchString(strings.ToLower(reference)) }

// follow surveys the file or directory that a string names.
func (s surveyor) follow(reference *source.Node, as role) {
	name := reference.Text
	if _, file, hasKey := strings.Cut(name, "="); hasKey && as == data && !isRemote(file) && !isRemote(name) {
		name = file
	} else if isRemote(name) || hasKey && as == data {
		if !s.AllowRemote {
			s.refuse(ruleRemote, reference.Pos,
				"this is remote, and netlayer fetches nothing unasked; "+
					"copy the files in, or allow it with --allow-remote or with allow_remote = true under "+
					"[kustomize] in the spec")
		}
		return
	}
	path := s.k.resolve(name)
	s.used[Canonical(path)] = true
	s.k.references = append(s.k.references, reference)
	switch info, err := os.Stat(path); {
	case err != nil:
		s.refuse(ruleBuild, reference.Pos, "kustomize would fail, as it cannot open %s; correct the path", path)
	case s.outline != nil && (info.IsDir() || info.Mode().IsRegular()) && s.outline.add(path, info.IsDir(), as):
	case info.IsDir() && (as == resource || as == plugin):
		s.enter(path, reference.Pos, as)
	case !info.Mode().IsRegular():
		s.refuse(ruleBuild, reference.Pos, "kustomize needs a plain file here, and %s is none; correct the path", path)
	case as != data:
		s.take(s.load(path), as)
	}
}

// resolve finds a reference as kustomize does, from the directory's real place, and
// keeps the user's spelling of the directory where that leads to the same file.
func (k *Kustomization) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	spelt, actual := filepath.Join(k.dir, name), filepath.Join(Canonical(k.dir), name)
	if Canonical(spelt) != Canonical(actual) {
		return actual
	}
	return spelt
}

func (s surveyor) enter(dir string, pos source.Position, as role) {
	if FileIn(dir) == "" {
		s.refuse(ruleBuild, pos,
			"kustomize would fail, as %s has no kustomization.yaml; add one, or list the directory's files", dir)
		return
	}
	child := s.Survey(dir)
	if child.inclusions == 0 {
		s.refuse(ruleBuild, pos, "kustomize would fail, as %s leads back to this kustomization; break the circle", dir)
		return
	}
	s.k.children = append(s.k.children, child)
	s.k.broken = s.k.broken || child.broken
	if as == plugin && !child.broken {
		s.checkPluginDir(child)
	}
}

func (s surveyor) take(m *manifest, as role) {
	s.k.broken = s.k.broken || m.broken
	if as == resource {
		s.k.resources = append(s.k.resources, m)
		return
	}
	s.k.edits = append(s.k.edits, m)
	if as == plugin {
		for _, document := range flatten(m.documents) {
			s.checkPlugin(document)
		}
	}
}

// inlineOrFollow surveys a string that is either a path or the YAML itself.
func (s surveyor) inlineOrFollow(text *source.Node, as role) {
	if isRemote(text.Text) || s.isPath(text.Text) {
		s.follow(text, as)
	} else {
		s.inline(text, as)
	}
}

// isPath tells a file's name, which may hold a colon or a bracket, from YAML.
// Kustomize takes the text itself if it can find an object there.
func (s surveyor) isPath(text string) bool {
	for document, err := range parse.Documents("", text) {
		if err == nil && document.Kind == source.String {
			return !strings.Contains(text, "\n")
		}
		if err == nil && (document.Get("kind") != nil || document.Kind == source.List) {
			return false
		}
	}
	_, err := os.Stat(s.k.resolve(text))
	return err == nil || !strings.ContainsAny(text, ":{[\n")
}

func (s surveyor) inline(text *source.Node, as role) {
	documents, err := parse.NewStrings(s.Files).YAML(text)
	if err != nil {
		s.Malformed(err)
	}
	s.take(&manifest{documents: documents, broken: err != nil}, as)
}
