package try

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path"
	"time"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/insomniacslk/dhcp/dhcpv4/server4"
	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// startDHCP starts a server at the far end of the link, and the plugin's own daemon. Both end with the sandbox.
func (t *trial) startDHCP(main cniconf.Plugin) error {
	switch {
	case t.Link != nil:
		if err := t.serveDHCP(farEnd, main); err != nil {
			return err
		}
	case main.LinkInContainer:
		if err := t.serveDHCP(primaryEnd, main); err != nil {
			return err
		}
	case !cniconf.Lookup(main.Type).Reference:
		return errors.New("a DHCP server needs a link, and the config names none")
	}
	var log bytes.Buffer
	daemon := exec.Command(path.Join(pluginDir, "dhcp"), "daemon", "-socketpath", t.DHCPSocket,
		// A bridge's port may drop the first request.
		"-timeout", "250ms")
	daemon.Stderr = &log
	if err := daemon.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- daemon.Wait() }()
	for {
		if conn, err := net.Dial("unix", t.DHCPSocket); err == nil {
			return conn.Close()
		}
		select {
		case <-ended:
			return fmt.Errorf("the DHCP daemon ended: %s", bytes.TrimSpace(log.Bytes()))
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// serveDHCP uses a packet socket, so the server needs no address that a network's could clash with.
func (t *trial) serveDHCP(name string, main cniconf.Plugin) error {
	if main.Type == "vlan" && main.VlanID != 0 {
		parent, err := netlinksafe.LinkByName(name)
		if err != nil {
			return err
		}
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.ParentIndex, attrs.Flags, name = farVLAN, parent.Attrs().Index, net.FlagUp, farVLAN
		if err := netlink.LinkAdd(&netlink.Vlan{LinkAttrs: attrs, VlanId: int(main.VlanID)}); err != nil {
			return err
		}
	}
	conn, err := nclient4.NewRawUDPConn(name, dhcpv4.ServerPort)
	if err != nil {
		return err
	}
	server, err := server4.NewServer(name, nil, t.answer, server4.WithConn(conn))
	if err != nil {
		return err
	}
	go func() { _ = server.Serve() }() // The plugin tells if nothing answers.
	return nil
}

func (t *trial) answer(conn net.PacketConn, _ net.Addr, request *dhcpv4.DHCPv4) {
	kind := dhcpv4.MessageTypeOffer
	if request.MessageType() == dhcpv4.MessageTypeRequest {
		kind = dhcpv4.MessageTypeAck
	} else if request.MessageType() != dhcpv4.MessageTypeDiscover {
		return
	}
	reply, err := dhcpv4.NewReplyFromRequest(request, dhcpv4.WithMessageType(kind),
		dhcpv4.WithYourIP(t.Lease.Addr().AsSlice()), dhcpv4.WithNetmask(net.CIDRMask(t.Lease.Bits(), 32)),
		dhcpv4.WithOption(dhcpv4.OptServerIdentifier(t.Router.AsSlice())),
		dhcpv4.WithOption(dhcpv4.OptIPAddressLeaseTime(time.Hour)))
	if err != nil {
		return
	}
	if request.IsOptionRequested(dhcpv4.OptionRouter) {
		reply.UpdateOption(dhcpv4.OptRouter(t.Router.AsSlice()))
	}
	_, _ = conn.WriteTo(reply.ToBytes(), &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ClientPort}) // It asks again.
}
