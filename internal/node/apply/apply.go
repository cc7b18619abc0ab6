package apply

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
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
	start := time.Now()
	if err := m.awaitBoot(ctx, timeout); err != nil {
		return err
	}
	timeout -= time.Since(start)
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

// awaitBoot keeps an early caller, such as a management agent, from settling the site and taking interfaces before
// the node has its hostname and its addresses.
func (m *machine) awaitBoot(ctx context.Context, timeout time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for logged := false; m.isBooting(ctx); logged = true {
		if !logged {
			m.printf("waiting: netlayer-site.service starts once the network is online")
		}
		if !command.Sleep(waiting, 500*time.Millisecond) {
			return errors.New("the network is not online yet, so nothing was changed; " +
				"netlayer-site.service will take up the site file by itself")
		}
	}
	return nil
}

func (m *machine) isBooting(ctx context.Context) bool {
	if m.has(device.SiteStatePath) || !m.hasSystemd() {
		return false
	}
	show := exec.CommandContext(ctx, "systemctl", "show", "--value", "--property=Job", "netlayer-site.service")
	job, _ := show.Output() // With no answer, there is no boot to wait for.
	return len(bytes.TrimSpace(job)) > 0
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
