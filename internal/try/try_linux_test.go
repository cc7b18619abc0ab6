package try

import (
	"os"
	"testing"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestANetworkThatWaitsIsListed(t *testing.T) {
	setup := &site.Setup{Waiting: []site.Waiting{{Network: "default/pos", Missing: []string{"till"}}}}
	results, err := Run(t.Context(), Options{Setup: setup, Names: []string{"pos"}})
	if err != nil || len(results) != 1 || results[0].Outcome != NotTried {
		t.Fatal(results, err)
	}
	testenv.WantText(t, results[0].Reason, "a value of till")
}

func TestTheCureFitsTheMachine(t *testing.T) {
	const apparmor = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	for _, c := range []struct {
		file, text string
		isRoot     bool
		want       string
	}{
		{apparmor, "1\n", false, "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"},
		{apparmor, "0\n", false, "--privileged"},
		{apparmor, "1\n", true, "--privileged"},
		{"/proc/sys/kernel/unprivileged_userns_clone", "0\n", false, "sudo sysctl kernel.unprivileged_userns_clone=1"},
	} {
		testenv.WantText(t, cure(func(path string) ([]byte, error) {
			if path != c.file {
				return nil, os.ErrNotExist
			}
			return []byte(c.text), nil
		}, c.isRoot), c.want)
	}
}
