package units

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

const spec = "name = 'site'\nbase = 'registry.example.com/os:1'\nplatform = 'kubeadm'\nruntime = 'containerd'\n"

// fakeContainerd stands in for containerd. It records the arguments of a start, and the file whose config is asked for.
const fakeContainerd = `#!/bin/sh
case "$*" in
*"config dump") printf %s "$2" >/var/log/config ;;
*"config default") printf %s "the default" >/var/log/config ;;
*) for word; do printf '%s\0' "$word"; done >/var/log/arguments ;;
esac
`

const serviceHeader = `[Service]
Type=oneshot
StartLimitInterval=0
Environment="FLAGS=--root '/a b' \"c d\" e\\ f" "SPACED=g  h" 'ODD=" \\ $SPACED %%t' EMPTY= CONFIG=/run/site.toml
`

const filler = `[Unit]
Before=containerd.service netlayer-dhcp.service
[Service]
Type=oneshot
ExecStart=mount -o remount,size=64m /run
ExecStart=-cp /dev/zero /run/filler
`

// TestReplacedExecStart has systemd start each unit without our drop-in and with it, and compares what containerd gets.
func TestReplacedExecStart(t *testing.T) {
	testenv.Tools(t, "/lib/systemd/systemd", "nsenter")
	machine.Run(t, []string{spec}, func(m *machine.Machine) {
		m.Boot(0)
		m.Sh("mount -t tmpfs tmpfs /usr/local/sbin; rm -rf /etc/containerd; touch /run/site.toml '/run/a site.toml'")
		testenv.Must(t, os.WriteFile("/usr/local/sbin/containerd", []byte(fakeContainerd), 0o755))
		const unit, dropIn = machine.UnitDir +
			"/containerd.service", "/usr/lib/systemd/system/containerd.service.d/zz-netlayer.conf"
		start := func() (arguments []string, printed string) {
			printed = m.Systemctl("start containerd")
			arguments = strings.Split(testenv.ReadFile(t, "/var/log/arguments"), "\x00")
			m.Sh("rm /var/log/arguments")
			return arguments[:len(arguments)-1], printed
		}
		ours := []string{"--config", "/run/netlayer/containerd.toml"}

		for _, c := range []struct {
			name, service, dropIn string
			// config is the file that is named, by so many of the first arguments.
			config string
			words  int
		}{
			{name: "no flags", service: "ExecStartPre=-/bin/false\nExecStart=/usr/local/sbin/containerd"},
			{
				name:    "quotes",
				service: `ExecStart=containerd -c "/run/a site.toml" --root='/a  b'"/c" "" "it's" '"'`,
				config:  "/run/a site.toml",
				words:   2,
			},
			{
				name:    "escapes",
				service: `ExecStart=containerd a\sb \t\n \\ \" '\'' \x41\101\u00e9\xc3\xa9 \q a\ b \; \x00 c\\`,
			},
			{
				name: "variables",
				service: "ExecStart=containerd --config=${CONFIG} $FLAGS ${SPACED} $SPACED a${SPACED}b " +
					"a$SPACED ${ODD} " +
					"$EMPTY ${EMPTY} $UNSET $$SPACED $${SPACED} ${SPACED:-x} ${SPACED `id`",
				config: "/run/site.toml",
				words:  1,
			},
			{name: "specifiers", service: "ExecStart=containerd --c %t/site.toml 100% %% %%t %/ " +
				"%a %A %b %B %C %d %E %f %g %G %h %H %i %I %j %J %l %L %m %M %n %N %o %p %P %q %s %S %T %u %U " +
				"%v %V %w %W %y %Y", config: "/run/site.toml", words: 2},
			{name: "prefixes", service: "ExecStart=-:@/usr/local/sbin/containerd its-name $FLAGS ${SPACED} %t"},
			{
				name: "lines",
				service: "ExecStart = containerd \\\r\n# --root /no \\\n  ; nor this\n  --root /yes\\\n-l debug\n" +
					"#ExecStart=containerd -l no\n[X-Notes]\nExecStart=containerd -l no",
			},
			{
				name:    "a drop-in",
				service: "ExecStart=containerd -l no",
				dropIn:  "\ufeff[Service]\nExecStart=\nExecStart=containerd -l yes \\",
			},
			{
				name:    "a drop-in with no section",
				service: "ExecStart=containerd -l yes",
				dropIn:  "ExecStart=\nExecStart=containerd -l no\n",
			},
			{
				name:    "through env",
				service: "ExecStart=/usr/bin/env HOME=/usr/bin/containerd containerd --root /var/lib/containerd",
			},
		} {
			testenv.WriteFile(t, unit, serviceHeader+c.service+"\n")
			testenv.WriteFile(t, unit+".d/site override.conf", c.dropIn)
			m.Sh("touch /run/empty; mount --bind /run/empty %s", dropIn)
			bare, _ := start()
			m.Sh("umount %s", dropIn)
			got, printed := start()
			if want := slices.Concat(ours, bare[c.words:]); !slices.Equal(got, want) || printed != "" {
				t.Errorf("%s: containerd gets\n%q, want\n%q\n%s", c.name, got, want, printed)
			}
			if c.config == "" {
				c.config = "the default"
			}
			if got := testenv.ReadFile(t, "/var/log/config"); got != c.config {
				t.Errorf("%s: the config is %q, want %q", c.name, got, c.config)
			}
		}

		t.Log("A full /run keeps neither the runtime nor a sandbox from starting.")
		testenv.WriteFile(t, machine.UnitDir+"/fill.service", filler)
		testenv.WriteFile(t, unit, serviceHeader+"ExecStart=containerd -l full\n")
		testenv.WriteFile(t, unit+".d/site override.conf", "")
		testenv.WantText(t, m.Systemctl("start fill containerd netlayer-dhcp"), "/run is full")
		testenv.WantText(t, testenv.ReadFile(t, "/var/log/arguments"), "-l\x00full")
		m.Await("test -e %s/dhcp/lock", device.RunDir)
		m.Sh("rm /run/filler")

		t.Log("What cannot be known is output, and containerd starts all the same.")
		wantDefaults := func(reason string) {
			t.Helper()
			got, printed := start()
			if testenv.WantText(t, printed, "default config file and no flags", reason); !slices.Equal(got, ours) {
				t.Errorf("containerd gets %q", got)
			}
		}
		testenv.WriteFile(t, unit, serviceHeader+"ExecStart=/bin/sh -c 'exec containerd --root /var/lib/containerd'\n")
		wantDefaults("does not run containerd itself")
		testenv.WriteFile(t, unit, serviceHeader+"ExecStart=containerd -l debug\n")
		testenv.Must(t, os.WriteFile("/usr/local/sbin/systemctl",
			[]byte("#!/bin/sh\ntest $1 = show || exec /bin/systemctl \"$@\"\necho timed out >&2; exit 1\n"), 0o755))
		wantDefaults("timed out")

		t.Log("sync can say from its sandbox why it waits.")
		m.Systemctl("start netlayer-sync")
		m.Await("test -s %s/sync-waiting", device.RunDir)
	})
}
