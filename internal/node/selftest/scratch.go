package selftest

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// scratch is a network namespace that only a file descriptor keeps alive, so it cannot outlive us.
type scratch struct {
	namespace netns.NsHandle
	*netlink.Handle
}

func newScratch() (*scratch, error) {
	s := &scratch{}
	err := onOwnThread(func() (err error) {
		s.namespace, err = netns.New()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	if s.Handle, err = netlink.NewHandleAt(s.namespace, unix.NETLINK_ROUTE); err != nil {
		s.namespace.Close()
		return nil, err
	}
	return s, nil
}

// path needs no mount, which the DHCP daemon would not see from outside greenboot's mount namespace.
func (s *scratch) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), s.namespace) }

func (s *scratch) close() {
	s.Close()
	s.namespace.Close()
}

func (s *scratch) do(work func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(s.namespace); err != nil {
			return err
		}
		return work()
	})
}

// onOwnThread lets work change the network namespace, and changes it back.
func onOwnThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		original, err := netns.Get()
		if err != nil {
			done <- err
			return
		}
		defer original.Close()
		err = work()
		restoreErr := netns.Set(original)
		if restoreErr == nil {
			runtime.UnlockOSThread()
		}
		done <- errors.Join(err, restoreErr)
	}()
	return <-done
}
