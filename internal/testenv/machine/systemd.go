package machine

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/netlayer/netlayer/internal/testenv"
)

// UnitDir is where the machine's systemd finds its units. It has the image's, and none of the real machine's.
const UnitDir = "/run/units"

const unitLog = "/var/log/units"

// startSystemd runs it as in a container: as the first process of a further namespace, in a cgroup
// of its own, and with no way to the real machine's devices and kernel settings.
func (m *Machine) startSystemd() {
	m.t.Helper()
	for _, target := range []string{"default", "sysinit", "basic"} {
		testenv.WriteFile(m.t, UnitDir+"/"+target+".target", "[Unit]\nDefaultDependencies=no\n")
	}
	testenv.WriteFile(m.t, UnitDir+"/service.d/log.conf", "[Service]\nStandardOutput=append:"+unitLog+"\n")
	testenv.WriteFile(m.t, unitLog, "")
	m.Sh("mount --make-rshared /")
	cgroup := m.newCgroup()
	cmd := exec.Command("sh", "-ec", `mount --make-rslave /; mount --make-rshared /
		mount -t proc proc /proc
		mount --bind /proc/sys/net /proc/sys/net; mount --rbind /proc/sys /proc/sys; mount -o remount,bind,ro /proc/sys
		mkdir /run/dev; mount -t tmpfs -o mode=755 tmpfs /run/dev
		cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/fd /dev/std* /run/dev; mount --bind /run/dev /dev
		touch /var/log/systemd /dev/console; mount --bind /var/log/systemd /dev/console
		echo 0 >"$0/cgroup.procs"
		exec unshare --cgroup sh -ec 'mount -t cgroup2 cgroup2 /sys/fs/cgroup
			exec /lib/systemd/systemd --log-target=console'`, cgroup)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "container=test",
		"SYSTEMD_UNIT_PATH=" + UnitDir, "SYSTEMD_GENERATOR_PATH=/run/none",
		"SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/none",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS,
	}
	systemd := testenv.StartDaemon(m.t, cmd)
	m.systemd = systemd.Process().Pid
	m.t.Cleanup(func() {
		systemd.Stop()
		if m.t.Failed() {
			m.t.Logf("systemd:\n%s", m.Sh("tail -n 30 /var/log/systemd %s", unitLog))
		}
	})
	m.Await("%s is-active default.target", m.systemctl())
}

// newCgroup is removed at the end of the test, after the cleanups that are registered later.
func (m *Machine) newCgroup() (dir string) {
	m.t.Helper()
	dir = m.Sh(`test -d /run/cgroup || { mkdir /run/cgroup; unshare --cgroup mount -t cgroup2 cgroup2 /run/cgroup; }
		mktemp -d /run/cgroup/netlayer-test-XXXXXX`)
	m.t.Cleanup(func() { m.Await("find %s -depth -type d -exec rmdir {} +", dir) })
	return dir
}

// systemctl enters systemd's namespaces, since systemd answers no process that it cannot see.
func (m *Machine) systemctl() string {
	return "nsenter --pid --mount --target " + strconv.Itoa(m.systemd) + " systemctl"
}

// Systemctl gives a command to a real systemd with the image's units, and returns what the services
// print meanwhile. The timers are left out, so that nothing runs unasked.
func (m *Machine) Systemctl(format string, args ...any) (printed string) {
	m.t.Helper()
	if m.systemd == 0 {
		m.startSystemd()
	}
	before := testenv.ReadFile(m.t, unitLog)
	m.Sh(`cd /usr/lib/systemd/system
		find . -type f -path '*netlayer*' ! -name '*.timer' -exec cp --parents -t %s {} +
		%[2]s daemon-reload; %[2]s %[3]s`, UnitDir, m.systemctl(), fmt.Sprintf(format, args...))
	return strings.TrimSpace(strings.TrimPrefix(testenv.ReadFile(m.t, unitLog), before))
}
