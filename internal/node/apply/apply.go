package apply

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/findsite"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/nadsync"
)

// deviceTimeout bounds the device's own part, which a short --timeout must not leave half done.
const deviceTimeout = 2 * time.Minute

// Command is netlayer-node apply.
func Command(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("apply", flag.ContinueOnError)
	dryRun := flags.Bool("dry-run", false, "check the site file and print what would change; this needs no cluster")
	candidate := flags.String("file", "", "with --dry-run, check the file at `path` in place of "+device.SiteFilePath)
	timeout := flags.Duration("timeout", 90*time.Second, "how long to wait for the cluster to have the NADs")
	switch err := command.Parse(flags, args, stdout); {
	case err != nil:
		return err
	case *candidate != "" && !*dryRun:
		return fmt.Errorf("%w: --file needs --dry-run, since the next boot reads only %s",
			command.ErrUsage, device.SiteFilePath)
	case *timeout <= 0:
		return fmt.Errorf("%w: --timeout must be more than 0", command.ErrUsage)
	}
	m, err := open("/", stdout, stderr)
	switch {
	case m == nil:
		return err
	case os.Geteuid() != 0:
		return errors.New("only root can see the device's site; use sudo")
	case *dryRun:
		return m.dryRun(ctx, *candidate)
	}
	return m.apply(ctx, *timeout)
}

func (m *machine) dryRun(ctx context.Context, candidate string) error {
	file, found := m.siteFile(), true
	if candidate != "" {
		file, found = findsite.ReadFile(candidate, candidate)
	}
	if !found {
		return fmt.Errorf("there is no file %s", candidate)
	}
	_, _, err := m.plan(ctx, file)
	if err == nil {
		fmt.Fprintln(m.stdout, "this was a dry run, so nothing was changed")
	}
	return err
}

// plan prints what a site file would change.
func (m *machine) plan(ctx context.Context, file host.SiteSource) (current, next *host.SiteState, err error) {
	if current, err = m.current(); err != nil {
		return nil, nil, err
	}
	// systemd gives the credential only to the unit, which has kept it.
	credential := current.Credential
	if current.Generation == "" {
		credential = findsite.ReadCredential(m.root, findsite.CredentialStores...)
	}
	if next, err = m.resolve(current, credential, file); err != nil {
		return nil, nil, err
	}
	if problem := next.Site.Problem; problem != nil {
		m.printWarnings(next.Site)
		return nil, nil, fmt.Errorf("%s\nnothing was changed; %s", problem.Message, problem.Cure)
	}
	m.printSite(next.Site)
	m.printChanges(current, next)
	m.warnOfReboot(ctx, current, next)
	return current, next, nil
}

func (m *machine) apply(ctx context.Context, timeout time.Duration) error {
	if err := m.applyToDevice(ctx); err != nil {
		return err
	}
	layer, err := host.LoadLayer(m.root)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = nadsync.Await(ctx, layer, m.stdout)
	switch server := layer.IsServer(); {
	case err != nil && server:
		return fmt.Errorf("%w\nthe device has the values, and netlayer-sync.service keeps trying", err)
	case err != nil:
		return fmt.Errorf("%w\nthe device has the values, but only a server writes NADs; run apply there too", err)
	case server:
		fmt.Fprintln(m.stdout, "the cluster has the NADs")
	default:
		fmt.Fprintln(m.stdout, "the server agrees: the cluster has the NADs")
	}
	return nil
}

// applyToDevice holds the lock no longer than it must, so an apply that waits for the cluster delays no other.
func (m *machine) applyToDevice(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, deviceTimeout)
	defer cancel()
	unlock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	current, next, err := m.plan(ctx, m.siteFile())
	if err != nil {
		return err
	}
	return m.change(ctx, current, next)
}
