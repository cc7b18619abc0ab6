//go:build linux

package vm

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// gate carries the node's connections to the API server, so that a scene can
// keep the API from the node while the harness still sees it.
type gate struct {
	site *site
	// stop is nil while the gate is shut.
	stop func()
}

func (g *gate) open(t *testing.T) {
	t.Helper()
	if g.stop != nil {
		return
	}
	var listener net.Listener
	testenv.Must(t, g.site.inside(func() (err error) {
		listener, err = net.Listen("tcp4", siteAddress+":6443")
		return err
	}))
	ctx, cancel := context.WithCancel(context.Background())
	g.stop = func() {
		_ = listener.Close()
		cancel()
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go g.forward(ctx, conn)
		}
	}()
}

func (g *gate) shut() {
	if g.stop != nil {
		g.stop()
		g.stop = nil
	}
}

func (g *gate) forward(ctx context.Context, node net.Conn) {
	defer node.Close()
	server, err := g.site.dial(ctx, "tcp4", apiAddress)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		hangUp()
	}
	go pipe(server, node)
	go pipe(node, server)
	<-ctx.Done()
}
