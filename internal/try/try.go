// Package try runs a site's networks with the real plugins, in throwaway namespaces, and tells what a pod gets.
//
// Each network gets a process of its own: this program again, as the first process of new namespaces. The plan is
// made outside, and the files with _linux in their names, but for start_linux.go, run inside.
package try

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/nad"
)

// DefaultTimeout is far more than a plugin needs, even on a busy runner.
const DefaultTimeout = 30 * time.Second

// Options say what to try.
type Options struct {
	// Setup is what the site gets, and Read the spec's objects, which have places and pods.
	Setup *site.Setup
	Read  *nad.Set
	// Assets is the request that a build would make.
	Assets cniassets.Request
	// Names, each NAME or NAMESPACE/NAME, choose networks. None means all.
	Names []string
	// Timeout is for each network's ADD, and again for its DEL.
	Timeout time.Duration
}

// Run returns a result for each network. An error means that nothing can be tried.
func Run(ctx context.Context, o Options) ([]Result, error) {
	results, err := choose(o.Setup, o.Names)
	if err != nil {
		return nil, err
	}
	jobs := map[int]*job{}
	var needed []string
	for i := range results {
		r := &results[i]
		if r.Outcome == NotTried {
			continue
		}
		r.Place = placeOf(o.Read, r.Network)
		at := slices.IndexFunc(o.Setup.Objects.Items, func(n device.Object) bool { return n.ID() == r.Network })
		j, whyNot := plan(o, o.Setup.Objects.Items[at])
		if j == nil {
			r.Outcome, r.Reason = NotTried, whyNot
			continue
		}
		jobs[i], needed = j, append(needed, j.Plugins...)
	}
	if len(jobs) == 0 {
		return results, nil
	}
	// First, as obtaining the plugins may take minutes.
	if _, err := start(ctx, &job{Timeout: o.Timeout}); err != nil {
		return nil, err
	}
	plugins, err := obtain(ctx, o.Assets, needed)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	// A trial mostly waits for the kernel.
	group.SetLimit(4 * runtime.GOMAXPROCS(0))
	for i, j := range jobs {
		j.Binaries = slices.DeleteFunc(slices.Clone(plugins), func(b binary) bool {
			return !slices.Contains(j.Plugins, b.Name)
		})
		group.Go(func() error {
			result, err := start(ctx, j)
			result.Network, result.Place = results[i].Network, results[i].Place
			results[i] = result
			return err
		})
	}
	return results, group.Wait()
}

// obtain reads the plugins, so that no sandbox needs a way to the cache.
func obtain(ctx context.Context, request cniassets.Request, names []string) (plugins []binary, err error) {
	files, err := cniassets.ObtainPlugins(ctx, request, names)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		from, err := file.Open()
		if err != nil {
			return nil, err
		}
		b := binary{Name: file.Name, Size: file.Size, content: make([]byte, file.Size)}
		_, err = io.ReadFull(from, b.content)
		if err = cmp.Or(err, from.Close()); err != nil {
			return nil, fmt.Errorf("read the plugin %s: %w", file.Name, err)
		}
		plugins = append(plugins, b)
	}
	return plugins, nil
}

// choose lists the named networks in order, with the outcome of those that the site does not get.
func choose(setup *site.Setup, names []string) ([]Result, error) {
	all := []Result{}
	for _, n := range setup.Networks {
		all = append(all, Result{Network: n.ID()})
	}
	for _, w := range setup.Waiting {
		all = append(all, Result{Network: w.Network, Outcome: NotTried, Reason: fmt.Sprintf(
			"it is off here, for want of a value of %s; give one with --value", strings.Join(w.Missing, ", "))})
	}
	slices.SortFunc(all, func(a, b Result) int { return strings.Compare(a.Network, b.Network) })
	for _, name := range names {
		if slices.ContainsFunc(all, func(r Result) bool { return r.isNamed(name) }) {
			continue
		}
		if len(all) == 0 {
			return nil, fmt.Errorf("there is no network %q, nor any other; add a [[network]] to the spec", name)
		}
		var known []string
		for _, r := range all {
			known = append(known, r.Network)
			if !strings.Contains(name, "/") {
				_, known[len(known)-1], _ = strings.Cut(r.Network, "/")
			}
		}
		return nil, fmt.Errorf("there is no network %q; %s", name, suggest.Cure(name, known))
	}
	return slices.DeleteFunc(all, func(r Result) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, r.isNamed)
	}), nil
}

// placeOf is empty for a network whose name has a site's value in it.
func placeOf(read *nad.Set, id string) string {
	for _, n := range read.Networks {
		if n.ID() == id {
			return n.Tree.Pos.String()
		}
	}
	return ""
}
