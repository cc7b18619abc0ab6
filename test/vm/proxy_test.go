//go:build linux

package vm

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// apiProxy carries the node's connections to the API server, so that a scenario can
// keep the API from the node while the harness still sees it.
type apiProxy struct {
	site *site
	// closeAll is nil while the proxy is stopped.
	closeAll func()
}

func (p *apiProxy) start(t *testing.T) {
	t.Helper()
	if p.closeAll != nil {
		return
	}
	var listener net.Listener
	testenv.Must(t, p.site.inside(func() (err error) {
		listener, err = net.Listen("tcp4", siteAddress+":6443")
		return err
	}))
	ctx, cancel := context.WithCancel(context.Background())
	p.closeAll = func() {
		_ = listener.Close()
		cancel()
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(ctx, conn)
		}
	}()
}

func (p *apiProxy) stop() {
	if p.closeAll != nil {
		p.closeAll()
		p.closeAll = nil
	}
}

func (p *apiProxy) forward(ctx context.Context, node net.Conn) {
	defer node.Close()
	server, err := p.site.dial(ctx, "tcp4", apiAddress)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		cancel()
	}
	go pipe(server, node)
	go pipe(node, server)
	<-ctx.Done()
}
