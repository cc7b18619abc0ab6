package dhcp

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"golang.org/x/sys/unix"
)

// ackCapture learns the server's address from its answer to the daemon, whose result leaves that out.
// Asking at DEL instead would make each pod wait for a server that is away.
type ackCapture struct {
	net.PacketConn
	server chan net.IP
}

func (l Lease) captureAck() (*ackCapture, error) {
	c := &ackCapture{server: make(chan net.IP, 1)}
	err := ns.WithNetNSPath(l.Netns, func(ns.NetNS) error {
		link, err := net.InterfaceByName(l.IfName)
		if err != nil {
			return err
		}
		if c.PacketConn, err = nclient4.NewRawUDPConn(l.IfName, dhcpv4.ClientPort); err == nil {
			go c.listen(link.HardwareAddr)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", l.IfName, err)
	}
	return c, nil
}

func (c *ackCapture) listen(mac net.HardwareAddr) {
	defer close(c.server)
	buffer := make([]byte, 1<<16)
	for {
		size, _, err := c.ReadFrom(buffer)
		// The daemon has yet to bring the link up.
		if errors.Is(err, unix.ENETDOWN) {
			continue
		}
		if err != nil {
			return
		}
		if answer, err := dhcpv4.FromBytes(buffer[:size]); err == nil &&
			answer.MessageType() == dhcpv4.MessageTypeAck && bytes.Equal(answer.ClientHWAddr, mac) {
			c.server <- answer.ServerIdentifier()
			return
		}
	}
}

// serverOr is for after the daemon has its answer. It sends none for a lease that it holds already.
func (c *ackCapture) serverOr(known net.IP) net.IP {
	select {
	case server := <-c.server:
		if server != nil {
			return server
		}
	case <-time.After(2 * time.Second):
	}
	return known
}
