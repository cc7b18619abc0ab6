// Package uplink finds the interface of each of the image's uplinks, names it,
// and joins it to its VLANs and bridges, unless the node needs it.
package uplink

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
)

// RecordsFile tells of the links, so it must last as long as they do.
const RecordsFile = "uplinks.json"

// record is what one run leaves for the next, and for Faults.
type record struct {
	Held bool `json:"held,omitempty"`
	original
	// Failure is the last run's error, and Logged is its line for the journal.
	Failure string `json:"failure,omitempty"`
	Logged  string `json:"said,omitempty"`
}

// Run is the uplinks command. It prints only what changes, since a timer repeats it.
func Run(ctx context.Context, args []string, stdout, _ io.Writer) error {
	flags := flag.NewFlagSet("uplinks", flag.ContinueOnError)
	description := flags.String("description", device.DescriptionPath, "the layer's description")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	layer, err := host.ReadDescription(*description)
	if err != nil {
		return err
	}
	return apply(ctx, layer.Host, device.RunDir, stdout)
}

// apply does not fail for an uplink's own fault, which is Faults's to report.
func apply(ctx context.Context, described device.Host, runDir string, stdout io.Writer) error {
	// A hot plug can start a run while the boot's is still going.
	unlock, err := host.Lock(filepath.Join(runDir, "uplinks.lock"), unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	p, err := newPlanner(ctx, described, runDir)
	if err != nil {
		return err
	}
	// A full /run must not keep the other uplinks, or the firewall, from being set up.
	var errs []error
	for _, u := range described.Uplinks {
		outcome, err := p.reconcile(ctx, u, runDir)
		r := p.records[u.Name]
		if r.Failure = ""; err != nil {
			r.Failure = strings.ReplaceAll(err.Error(), "\n", "; ")
			outcome += "; " + r.Failure
		}
		if outcome != r.Logged {
			fmt.Fprintf(stdout, "uplink %s: %s\n", u.Name, outcome)
		}
		r.Logged = outcome
		errs = append(errs, p.save(runDir, u.Name, r))
	}
	var bridges []device.Bridge
	for _, u := range described.Uplinks {
		bridges = append(bridges, u.Bridges...)
	}
	if err := openFirewall(ctx, bridges); err != nil {
		errs = append(errs, fmt.Errorf("let bridged traffic through firewalld: %w", err))
	}
	return errors.Join(errs...)
}

func (p planner) reconcile(ctx context.Context, u device.Uplink, runDir string) (outcome string, err error) {
	for _, b := range u.Bridges {
		if bridgeErr := addBridge(b); bridgeErr != nil {
			err = errors.Join(err, fmt.Errorf("set up the bridge %s: %w", b.Name, bridgeErr))
		}
	}
	c, r := p.choose(u), p.records[u.Name]
	switch {
	case c.inPod:
		return "in a pod", err
	case c.nic == nil:
		if c.held != nil {
			if releaseErr := disconnect(ctx, p, u, c.held); releaseErr != nil {
				return c.problem.message, errors.Join(err, fmt.Errorf("give %s back: %w", c.held.name, releaseErr))
			}
		}
		return c.problem.message, errors.Join(err, p.save(runDir, u.Name, record{Logged: r.Logged}))
	case c.held == nil:
		before, readErr := readOriginal(u, c.nic)
		if readErr != nil {
			return "not set up", readErr
		}
		r = record{Held: true, original: before, Logged: r.Logged}
	}
	// NetworkManager may come to the interface only after we did.
	r.Managed = r.Managed || c.nic.managed
	// Saved first, so that the interface counts as ours after an interrupted run.
	if saveErr := p.save(runDir, u.Name, r); saveErr != nil {
		return "not set up", saveErr
	}
	return "on " + c.nic.name, errors.Join(err, connect(ctx, u, c.nic, c.held != nil))
}

func newPlanner(ctx context.Context, host device.Host, runDir string) (planner, error) {
	p := planner{host: host, records: map[string]record{}}
	text, err := os.ReadFile(filepath.Join(runDir, RecordsFile))
	if err == nil {
		err = json.Unmarshal(text, &p.records)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return p, fmt.Errorf("read %s: %w", RecordsFile, err)
	}
	p.node, err = readNode(ctx)
	return p, err
}

func (p planner) save(runDir, name string, r record) error {
	if reflect.DeepEqual(p.records[name], r) {
		return nil
	}
	changed := maps.Clone(p.records)
	changed[name] = r
	text, err := json.Marshal(changed)
	if err != nil {
		return err
	}
	if err := host.WriteFile(filepath.Join(runDir, RecordsFile), text, 0o644); err != nil {
		return err
	}
	p.records[name] = r
	return nil
}

func runTool(ctx context.Context, stdin, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "LC_ALL=C"), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", name, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}
