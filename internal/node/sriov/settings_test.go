package sriov

import (
	"errors"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/testenv"
)

// These give the answers that the source of other drivers shows, and that test/sriov's card never gives.

func TestAVFIsNotReadFromAListWithAGap(t *testing.T) {
	pf, _ := newMachine(t).card("radio", "")
	testenv.WriteFile(t, pf.path("sriov_numvfs"), "2\n")
	if got, err := (port{pf, 0}).settingsIn([]netlink.VfInfo{{Vlan: 200}}); !errors.Is(err, unix.EAGAIN) {
		t.Errorf("while ice resets VF 0, it has %+v, %v", got, err)
	}
	if got := testenv.Value(port{pf, 1}.settingsIn([]netlink.VfInfo{{}, {ID: 1, Vlan: 200}})); got.VLAN != 200 {
		t.Errorf("VF 1 has %+v", got)
	}
}

func TestAVFThatRefusesUntilItIsReset(t *testing.T) {
	for _, refusal := range []error{unix.EADDRNOTAVAIL, unix.EPERM, unix.EINVAL} {
		answer := refusal
		testenv.Must(t, withResets(func() error { return answer }, func() error {
			answer = nil
			return nil
		}))
		if err := withResets(func() error { return refusal }, func() error { return nil }); !errors.Is(err, refusal) {
			t.Errorf("a lasting %v gives %v", refusal, err)
		}
	}
}

func TestASpoofCheckGetsAMACToGoBy(t *testing.T) {
	const own, asked = "02:00:00:00:00:01", "02:00:00:00:00:02"
	mlx5, ice := settings{MAC: noMAC}, settings{MAC: noMAC, SpoofCheck: true}
	for _, c := range []struct {
		original settings
		config   config
		want     string
	}{
		{mlx5, config{SpoofChk: "on"}, own},
		{mlx5, config{SpoofChk: "on", MAC: asked}, asked},
		{mlx5, config{}, noMAC},
		{ice, config{SpoofChk: "on"}, noMAC},
	} {
		got := testenv.Value(c.config.forVF(claim{Original: c.original, OriginalLink: &linkSettings{MAC: own}}))
		if got.MAC != c.want {
			t.Errorf("%+v over %+v gives the MAC %s, want %s", c.config, c.original, got.MAC, c.want)
		}
	}
}
