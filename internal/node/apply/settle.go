package apply

import (
	"context"
	"flag"
	"io"
	"os"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/boot"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/findsite"
	"github.com/netlayer/netlayer/internal/node/host"
)

// Settle is netlayer-node site. A problem with the site does not fail it: status and health report that.
func Settle(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("site", flag.ContinueOnError)
	refresh := flags.Bool("refresh", false, "look again for a row if there was none, and finish an interrupted apply")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	m, err := open("/", stdout, stderr)
	if m == nil {
		return err
	}
	stores := findsite.CredentialStores
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); dir != "" {
		stores = []string{dir}
	}
	return m.settle(ctx, findsite.ReadCredential(m.root, stores...), *refresh)
}

func (m *machine) settle(ctx context.Context, credential host.SiteSource, refresh bool) error {
	// An early apply may have the lock, and be waiting for a unit that starts after this one.
	if !refresh && m.has(device.SiteStatePath) {
		return nil
	}
	unlock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	current, err := m.current()
	if err != nil {
		return err
	}
	next := current
	if current.Generation == "" {
		next, err = m.resolve(current, credential, m.siteFile())
	} else if refresh && mayFindRow(current.Site) {
		// Only apply takes up a changed file.
		next, err = m.resolve(current, current.Credential, current.File)
	}
	if err != nil {
		return err
	}
	if next.Generation != current.Generation {
		m.printSite(next.Site)
	}
	if refresh {
		m.printPods(changedNetworks(current.Setup, next.Setup))
		return m.change(ctx, current, next)
	}
	// The uplinks and sync start after this.
	if err := m.save(next); err != nil {
		return err
	}
	return boot.RecordSite(m.root)
}
