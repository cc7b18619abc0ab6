package selftest

import (
	"fmt"
	"os"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/containernetworking/plugins/pkg/ns"

	"github.com/netlayer/netlayer/internal/node/host"
)

// scratch is a network namespace that only a file descriptor keeps alive, so it cannot outlive us.
type scratch struct {
	namespace ns.NetNS
	netlinksafe.Handle
}

func newScratch() (*scratch, error) {
	namespace, err := ns.TempNetNS()
	if err != nil {
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	s := &scratch{namespace: namespace}
	if s.Handle, err = host.OpenNetns(s.path()); err != nil {
		namespace.Close()
		return nil, err
	}
	return s, nil
}

// path needs no mount, which the DHCP daemon would not see from outside greenboot's mount namespace.
// The namespace's own Path is that of a thread, which has left it again.
func (s *scratch) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), s.namespace.Fd()) }

func (s *scratch) close() {
	s.Close()
	s.namespace.Close()
}
