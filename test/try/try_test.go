//go:build linux

// Package try runs netlayer try with the real plugins.
package try

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/try"
)

const head = "name = \"a\"\nbase = \"registry.example.com/os:1\"\n"

func command(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	testenv.Tools(tb, "unshare")
	if exec.Command("unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true").Run() != nil {
		testenv.Missing(tb, "user namespaces")
	}
	return exec.Command(testenv.Netlayer(tb), append([]string{"try"}, args...)...)
}

// outcomes runs a command, and gives each network, by its name, as one line.
func outcomes(t *testing.T, cmd *exec.Cmd, status int) map[string]string {
	t.Helper()
	cmd.Args = append(cmd.Args, "--format", "json")
	result := testenv.Try(t, cmd)
	var report try.Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Status != status {
		t.Fatalf("want JSON and the status %d, got %+v", status, result)
	}
	lines := map[string]string{}
	for _, n := range report.Networks {
		lines[filepath.Base(n.Network)] = fmt.Sprintf("%s: %s %v %v %v %s %q",
			n.Outcome, n.Reason, n.Interfaces, n.Routes, n.Rules, n.Pod, n.MadeUp)
	}
	return lines
}

func has(link string) bool {
	return exec.Command("unshare", "--map-root-user", "--net", "sh", "-c",
		"ip link add a type veth peer name b && ip link add "+link).Run() == nil
}

func TestExamples(t *testing.T) {
	t.Parallel()
	testenv.Tools(t, "ip")
	const lease = "[192.0.2.100/24]}] [{0.0.0.0/0 192.0.2.1 net1 0 0}"
	ipvlan, filtering := "[192.168.80.200/24]", "passed"
	if !has("link a type ipvlan") {
		ipvlan = "not-tried: this machine's kernel lacks the module ipvlan"
	}
	if !has("type bridge vlan_filtering 1") {
		filtering = "not-tried: this machine's kernel lacks VLAN filtering"
	}
	wanted := map[string]map[string]string{
		"bond":        {"plant": lease, "sensors": "VLAN 200 of the bond plant"},
		"bridge":      {"cameras": "[192.168.50.2/24]}] [{192.168.50.0/24  net1 0 0}]"},
		"dhcp":        {"office": lease},
		"dpdk":        {"du": "not-tried: it needs a virtual function"},
		"fleet":       {"cameras": lease, "pos": filtering},
		"host-device": {"fieldbus": "[192.168.90.2/24]"},
		"ipv6":        {"sensors": "[fd00:50::2/64]", "dual-stack": "[192.168.51.2/24 fd00:51::2/64]"},
		"ipvlan":      {"shop": ipvlan},
		"kustomize":   {"cameras": "[10.1.50.2/24]"},
		"localnet":    {"tenantblue123": "not-tried: there is no Kubernetes API"},
		"macvlan":     {"plant": "{net1 macvlan 02:00:00:00:70:10 1500 true [192.168.70.10/24]}"},
		"own-plugin":  {"fronthaul": "not-tried: it needs a virtual function"},
		"sites":       {"cameras": filtering},
		"sriov":       {"fronthaul": "not-tried: it needs a virtual function"},
		"two-bridges": {"cameras": "[192.168.50.2/24]", "robots": "[192.168.60.2/24]"},
		"uplink":      {"plant": lease, "cameras": lease, "sensors": lease},
		"whereabouts": {"plant": "not-tried: there is no Kubernetes API"},
	}
	for _, path := range testenv.Value(filepath.Glob(testenv.Repo(t, "examples/*/netlayer.toml"))) {
		name := filepath.Base(filepath.Dir(path))
		t.Run(name, func(t *testing.T) {
			if wanted[name] == nil {
				t.Fatal("say here what this example gives")
			}
			status := 1
			for _, want := range wanted[name] {
				if !strings.HasPrefix(want, "not-tried") {
					status = 0
				}
			}
			got := outcomes(t, command(t, "-f", path), status)
			for network, want := range wanted[name] {
				testenv.WantText(t, got[network], want)
			}
		})
	}
}

// wantEach tries a spec in which each network's comment, after "# want ", is a part of its outcome.
func wantEach(t *testing.T, path string, status int) {
	t.Helper()
	got := outcomes(t, command(t, "-f", path), status)
	networks := strings.Split(testenv.ReadFile(t, path), "[[network]]\nname = \"")[1:]
	if len(networks) != len(got) {
		t.Fatalf("%d networks gave %q", len(networks), got)
	}
	for _, text := range networks {
		name, _, _ := strings.Cut(text, `"`)
		for line := range strings.Lines(text) {
			if want, ok := strings.CutPrefix(
				line,
				"# want ",
			); ok &&
				!strings.Contains(got[name], strings.TrimSpace(want)) {
				t.Errorf("%s: want %sgot %s", name, want, got[name])
			}
		}
	}
}

func TestKindsOfNetwork(t *testing.T) {
	t.Parallel()
	wantEach(t, "testdata/kinds.toml", 0)
}

// Kernels differ in what they have, and machines in their tools. None of that is the network's fault.
func TestALackIsNoFailure(t *testing.T) {
	t.Parallel()
	for name, got := range outcomes(t, command(t, "-f", "testdata/demanding.toml"), 0) {
		if !strings.HasPrefix(got, "passed") && !strings.HasPrefix(got, "not-tried: ") {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestWithNoFirewallTools(t *testing.T) {
	t.Parallel()
	cmd := testenv.Wrap(command(t, "-f", "testdata/demanding.toml", "masquerade", "nftables", "firewall"),
		"unshare", "--map-root-user", "--mount", "sh", "-ec", `mount -t tmpfs none /usr/sbin; exec "$@"`, "sh")
	if _, err := os.Stat("/usr/bin/iptables"); err == nil {
		t.Skip("the tools are not in /usr/sbin alone")
	}
	for _, got := range outcomes(t, cmd, 1) {
		testenv.WantText(t, got, "not-tried: this machine ")
	}
}

func TestNetworksThatPassTheCheckAndFail(t *testing.T) {
	t.Parallel()
	wantEach(t, "testdata/failing.toml", 1)
	result := testenv.Try(t, command(t, "-f", "testdata/failing.toml", "no-sysctl"))
	testenv.WantText(t, result.Stdout, "default/no-sysctl: failed (testdata/failing.toml:", "1 failed", "try again")
}

func TestSitesValuesAndNames(t *testing.T) {
	t.Parallel()
	const network = `
[[network]]
name = "pos"
type = "bridge"
bridge = "br-pos"
ipam = { type = "static", addresses = [{ address = "${till}" }] }
`
	dir := testenv.WriteFiles(t, map[string]string{
		"sites.csv":     "site,till\nnorth,192.0.2.5/24\nsouth,192.0.2.6/24\nwest,192.0.2.8/24\n",
		"netlayer.toml": head + `sites.table = "sites.csv"` + network,
	})
	for _, c := range []struct {
		args   string
		status int
		want   []string
	}{
		{"", 0, []string{"Site north, the first of 3", "address    192.0.2.5/24", "Next: netlayer build\n"}},
		{"-f . --site west --timeout 1m --bundle=", 0, []string{"Next: netlayer build --bundle '' -f netlayer.toml\n"}},
		{"--site south default/pos", 0, []string{"Site south.", "192.0.2.6/24"}},
		{"--site west --value till=", 1, []string{"till is empty and has no default"}},
		{"--site west --value till=192.0.2.7/24", 0, []string{"192.0.2.7/24"}},
		{"--value till=x", 1, []string{"error"}},
		{"--site nort", 1, []string{`did you mean "north"?`}},
		{"poss", 1, []string{`there is no network "poss"; did you mean "pos"?`}},
		{"--locked", 1, []string{"lock"}},
		{"--site=", 2, []string{"--site is empty"}},
		{"--format yaml", 2, []string{"there is no format"}},
		{"--timeout 0", 2, []string{"--timeout takes"}},
		{"netlayer.toml", 2, []string{"name a spec with -f"}},
	} {
		cmd := command(t, strings.Fields(c.args)...)
		cmd.Dir = dir
		result := testenv.Try(t, cmd)
		if testenv.WantText(t, result.Stdout+result.Stderr, c.want...); result.Status != c.status {
			t.Errorf("%q: want the status %d, got %+v", c.args, c.status, result)
		}
	}
}

// ownPlugin writes a spec whose networks, one for each action, run the plugin in testdata/own.
func ownPlugin(t *testing.T, dir string, actions ...string) string {
	t.Helper()
	build := exec.Command("go", "build", "-o", filepath.Join(dir, "own"), "./testdata/own")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	testenv.Output(t, build)
	spec := head + "assets.own.path = \"own\"\n"
	for _, action := range actions {
		spec += fmt.Sprintf("[[network]]\nname = %q\ntype = \"own\"\npath = %q\n", action, dir)
	}
	path := filepath.Join(dir, "netlayer.toml")
	testenv.WriteFile(t, path, spec)
	return path
}

// descendants lists the processes below one, with their names.
func descendants(pid string) map[string]string {
	found := map[string]string{}
	for _, path := range testenv.Value(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, _ := os.ReadFile(path) // It may have ended.
		if fields := strings.Fields(string(stat)); len(fields) > 3 && fields[3] == pid {
			found[fields[0]] = fields[1]
			maps.Copy(found, descendants(fields[0]))
		}
	}
	return found
}

func TestOwnPlugin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	spec := ownPlugin(t, dir, "hang", "bad-del", "look")

	t.Run("hangs", func(t *testing.T) {
		got := outcomes(t, command(t, "-f", spec, "--timeout", "1s", "hang"), 1)
		testenv.WantText(t, got["hang"], "failed: ", "did not finish its ADD in 1s")
	})
	t.Run("fails its DEL, and sees nothing of the host", func(t *testing.T) {
		got := outcomes(t, command(t, "-f", spec, "bad-del", "look"), 1)
		testenv.WantText(t, got["bad-del"], "failed: ", "(delete): no way back")
		testenv.WantText(t, got["look"], "passed: ")
	})
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run("ends on "+signal.String(), func(t *testing.T) {
			cmd := command(t, "-f", spec, "--timeout", "1h", "hang")
			testenv.Must(t, cmd.Start())
			defer func() { _ = cmd.Process.Kill() }()
			var started map[string]string
			testenv.WaitUntil(t, "the plugin runs", func() bool {
				started = descendants(fmt.Sprint(cmd.Process.Pid))
				return slices.Contains(slices.Collect(maps.Values(started)), "(own)")
			})
			testenv.Must(t, cmd.Process.Signal(signal))
			testenv.WantError(t, cmd.Wait())
			for pid, name := range started {
				testenv.WaitUntil(t, name+" ends", func() bool {
					stat, err := os.ReadFile("/proc/" + pid + "/stat")
					return err != nil || strings.Contains(string(stat), ") Z ")
				})
			}
		})
	}
}

// The host here is a network namespace and a directory of the test's own, with what the networks name.
func TestRootLeavesTheHostAlone(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	testenv.Tools(t, "ip")
	dir := t.TempDir()
	testenv.WriteFile(t, filepath.Join(dir, "netlayer.toml"), head+fmt.Sprintf(`
[[network]]
name = "device"
type = "host-device"
device = "eno1"
ipam = { type = "host-local", subnet = "10.1.0.0/24", dataDir = "%s/leases" }
[[network]]
name = "gateway"
type = "bridge"
bridge = "br0"
isGateway = true
ipam = { type = "host-local", subnet = "10.2.0.0/24" }
[[network]]
name = "dhcp"
type = "macvlan"
master = "eno2"
ipam = { type = "dhcp", daemonSocketPath = "%[1]s/dhcp.sock" }
`, dir))
	const script = `ip link add eno1 type veth peer name eno2
		echo 0 >/proc/sys/net/ipv4/ip_forward
		state() { ip -d address; cat /proc/sys/net/ipv4/ip_forward /proc/self/mountinfo; }
		before=$(state); "$@"; test "$before" = "$(state)"`
	// Warm first, as that host has no way to a module proxy.
	testenv.Output(t, command(t, "-f", dir))
	out := testenv.Output(t,
		testenv.Wrap(command(t, "-f", dir), "unshare", "--net", "--mount", "sh", "-ec", script, "sh"))
	testenv.WantText(t, out, "3 passed")
	if entries := testenv.Value(os.ReadDir(dir)); len(entries) != 1 {
		t.Errorf("the host's directory now has %v", entries)
	}
}

func TestWithoutRoot(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	testenv.Tools(t, "setpriv")
	// t.TempDir's parent is root's alone.
	dir := testenv.Value(os.MkdirTemp("", "netlayer-try"))
	t.Cleanup(func() { testenv.Must(t, os.RemoveAll(dir)) })
	testenv.Run(t, "cp", "-r", testenv.Netlayer(t), testenv.Repo(t, "examples/uplink"), dir)
	spec, bundle := filepath.Join(dir, "uplink/netlayer.toml"), filepath.Join(dir, "bundle")
	testenv.Run(t, testenv.Netlayer(t), "bundle", "-f", spec, "--arch", runtime.GOARCH, "-o", bundle)
	testenv.Run(t, "chown", "-R", "4242:4242", dir)

	cmd := command(t, "-f", spec, "--bundle", bundle)
	cmd.Args[0], cmd.Dir, cmd.Env = filepath.Join(dir, "netlayer"), dir, []string{"HOME=" + dir}
	got := outcomes(t, testenv.Wrap(cmd, "setpriv", "--reuid=4242", "--regid=4242", "--clear-groups"), 0)
	for _, network := range []string{"plant", "cameras", "sensors"} {
		testenv.WantText(t, got[network], "passed: ", "192.0.2.100/24")
	}
}

func TestWhereNamespacesAreRefused(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"echo 0 >/proc/sys/user/max_user_namespaces": "sudo sysctl user.max_user_namespaces=",
		// As a container's runtime does.
		"mount --bind /dev/null /proc/uptime": "--privileged",
	} {
		result := testenv.Try(t, testenv.Wrap(command(t, "-f", testenv.Repo(t, "examples/bridge")),
			"unshare", "--map-root-user", "--mount", "sh", "-ec", script+`; exec "$@"`, "sh"))
		testenv.WantText(t, result.Stderr, "cannot make the namespaces", want)
		if result.Status != 1 || result.Stdout != "" {
			t.Errorf("%s: got %+v", script, result)
		}
	}
}
