package ovn

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestMerge(t *testing.T) {
	blue := map[string]string{"blue": "br0"}
	for _, tc := range []struct {
		name, value, record   string
		wanted                map[string]string
		wantValue, wantRecord string
	}{
		{"first", "", "", blue, "blue:br0", "blue:br0"},
		{"beside another", "physnet:br0", "", blue, "physnet:br0,blue:br0", "blue:br0"},
		{
			"after OVN-Kubernetes has moved its own last", "blue:br0,physnet:br0", "blue:br0", blue,
			"physnet:br0,blue:br0", "blue:br0",
		},
		{"key deleted", "", "blue:br0", blue, "blue:br0", "blue:br0"},
		{"bridge changed", "blue:old,physnet:br0", "blue:old", blue, "physnet:br0,blue:br0", "blue:br0"},
		{"left the image", "red:br1,blue:br0", "blue:br0,red:br1", blue, "blue:br0", "blue:br0"},
		{"another had it first", "blue:br0", "", blue, "blue:br0", ""},
		{"another has changed ours", "blue:br9", "blue:br0", blue, "blue:br9", ""},
		{"a name that starts alike", "blue2:br0", "", blue, "blue2:br0,blue:br0", "blue:br0"},
		{"malformed entries stay", "junk,,a:b", "", blue, "junk,,a:b,blue:br0", "blue:br0"},
		{"withdrawn", "physnet:br0,blue:br0,red:br1", "blue:br0", nil, "physnet:br0,red:br1", ""},
	} {
		value, record := merge(tc.value, tc.record, tc.wanted)
		if value != tc.wantValue || record != tc.wantRecord {
			t.Errorf("%s: got %q recorded as %q, want %q as %q", tc.name, value, record, tc.wantValue, tc.wantRecord)
		}
		if again, againRecord := merge(value, record, tc.wanted); again != value || againRecord != record {
			t.Errorf("%s: a second merge gave %q recorded as %q", tc.name, again, againRecord)
		}
	}
}

// server is a real ovsdb-server on a socket of its own.
type server struct {
	t           *testing.T
	dir, socket string
	daemon      *testenv.Daemon
}

func newServer(t *testing.T) *server {
	testenv.Tools(t, "ovsdb-server", "ovsdb-tool", "ovs-vsctl")
	s := &server{t: t, dir: t.TempDir()}
	s.socket = filepath.Join(s.dir, "s")
	testenv.Run(t, "ovsdb-tool", "create", filepath.Join(s.dir, "db"), "/usr/share/openvswitch/vswitch.ovsschema")
	s.start()
	return s
}

func (s *server) start() {
	cmd := exec.Command("ovsdb-server", filepath.Join(s.dir, "db"), "--remote=punix:"+s.socket, "--unixctl=none")
	s.daemon = testenv.StartDaemon(s.t, cmd)
	testenv.WaitUntil(s.t, "ovsdb-server answers", func() bool { return s.command("init").Run() == nil })
}

func (s *server) command(args ...string) *exec.Cmd {
	return exec.Command("ovs-vsctl", append([]string{"--no-wait", "--no-syslog", "--db=unix:" + s.socket}, args...)...)
}

func (s *server) set(value string) {
	testenv.Output(s.t, s.command("set", "open", ".", fmt.Sprintf("external_ids:%s=%q", mappingsKey, value)))
}

func (s *server) expect(externalIDs string) {
	s.t.Helper()
	if got := strings.TrimSpace(testenv.Output(s.t,
		s.command("get", "open", ".", "external_ids"))); got != externalIDs {
		s.t.Errorf("external_ids is %s, want %s", got, externalIDs)
	}
}

func (s *server) apply(wanted map[string]string) (changed bool) {
	s.t.Helper()
	_, changed, err := apply(s.t.Context(), s.socket, wanted)
	if err != nil {
		s.t.Fatal(err)
	}
	return changed
}

func TestRecordOutlivesAKilledServer(t *testing.T) {
	s := newServer(t)
	testenv.Output(t, s.command("set", "open", ".", "external_ids:system-id=node"))
	first := map[string]string{"blue": "br0", "red": "br1"}
	if !s.apply(first) || s.apply(first) {
		t.Error("want a write from the first run alone")
	}
	s.daemon.Stop()
	s.start()
	s.apply(map[string]string{"blue": "br2"})
	s.expect(`{netlayer-bridge-mappings="blue:br2", ovn-bridge-mappings="blue:br2", system-id=node}`)
	s.apply(nil)
	s.expect(`{system-id=node}`)
}

func TestWriteFailsAfterAConcurrentWrite(t *testing.T) {
	s := newServer(t)
	db, err := dial(context.Background(), s.socket)
	if err != nil {
		t.Fatal(err)
	}
	defer db.conn.Close()
	before, err := db.read()
	if err != nil {
		t.Fatal(err)
	}
	s.set("physnet:br0")
	if err := db.write(before, map[string]string{mappingsKey: "blue:br0"}); !errors.Is(err, errChanged) {
		t.Errorf("the write gave %v, want %v", err, errChanged)
	}
	s.expect(`{ovn-bridge-mappings="physnet:br0"}`)
}

func TestAnotherWriterLosesNothing(t *testing.T) {
	s := newServer(t)
	done := make(chan struct{})
	var ours sync.WaitGroup
	ours.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			default:
			}
			if _, _, err := apply(t.Context(), s.socket, map[string]string{"blue": fmt.Sprint("br", i)}); err != nil {
				t.Error(err)
				return
			}
		}
	})
	// Like OVN-Kubernetes, the other writer sets the key with no condition.
	for i := range 30 {
		theirs := fmt.Sprint("physnet:br", i)
		s.set(theirs)
		if current, err := readOnce(t.Context(), s.socket); err != nil ||
			!slices.Contains(entries(current.externalIDs[mappingsKey]), theirs) {
			t.Errorf("%s was lost: %v, %v", theirs, current.externalIDs, err)
		}
	}
	close(done)
	ours.Wait()
	s.apply(map[string]string{"blue": "br0"})
	s.expect(`{netlayer-bridge-mappings="blue:br0", ovn-bridge-mappings="physnet:br29,blue:br0"}`)
}

func TestFaults(t *testing.T) {
	s := newServer(t)
	expect := func(kind, text string) {
		t.Helper()
		faults := Faults(t.Context(), s.socket, map[string]string{"blue": "br0"})
		if kind == "" && len(faults) == 0 {
			return
		}
		if len(faults) != 1 || faults[0].Name() != kind || !strings.Contains(faults[0].Message(), text) {
			t.Errorf("got %+v, want %q with %q", faults, kind, text)
		}
	}
	expect("mapping-missing", "blue")
	s.set("blue:br0")
	expect("mapping-bridge-missing", "no bridge br0")
	testenv.Output(t, s.command("add-br", "br0"))
	expect("", "")
	s.set("blue:br0,junk")
	expect("", "")
	s.set("junk,blue:br0")
	expect("mapping-conflict", `"junk"`)
	s.set("blue:br1")
	expect("mapping-conflict", "to br1")
	s.daemon.Stop()
	expect("ovs-unreachable", "refused")
}

func TestRunWaitsForOpenVSwitch(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"layer.json": `{"bridgeMappings":{"blue":"br0"}}`})
	var out strings.Builder
	err := Run(t.Context(),
		[]string{"--socket", filepath.Join(dir, "s"), "--description", filepath.Join(dir, "layer.json")}, &out, &out)
	if err != nil || !strings.Contains(out.String(), "not listening") {
		t.Errorf("got %v and %q", err, &out)
	}
}
