package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestAFailedBuildLeavesTheEarlierOutput(t *testing.T) {
	out := testenv.Build(t, specHead)
	dir, before := filepath.Dir(out), testenv.Listing(t, out)
	testenv.WriteFile(t, filepath.Join(dir, "site.toml"), "[[packages]]\nname = \"microshift-multus\"\n")
	for _, c := range []struct{ keys, script, want string }{
		{`manifests = ["absent"]`, "", "netlayer.toml:4:14"},
		{`blueprint = "site.toml"`, "", "site.toml:2:8"},
		{"", "export SOURCE_DATE_EPOCH=yesterday", "SOURCE_DATE_EPOCH"},
		// A write fails part of the way through, as on a full disk.
		{bridgeNetwork, "ulimit -f 2000", "file too large"},
	} {
		testenv.WriteFile(t, filepath.Join(dir, "netlayer.toml"), specHead+c.keys)
		if r := testenv.Try(t,
			commandIn(dir, "sh", "-c", c.script+"\nexec \"$0\" build", testenv.Netlayer(t))); r.Status != 1 ||
			!strings.Contains(r.Stderr, c.want) {
			t.Errorf("want %q in %v", c.want, r)
		}
		if diff := cmp.Diff(before, testenv.Listing(t, out)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnInterruptedBuildLeavesAWholeOutput(t *testing.T) {
	finished := testenv.Listing(t, testenv.Build(t, specHead+bridgeNetwork))
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM, os.Kill} {
		out := testenv.Build(t, specHead)
		dir, earlier := filepath.Dir(out), testenv.Listing(t, out)
		testenv.WriteFile(t, filepath.Join(dir, "netlayer.toml"), specHead+bridgeNetwork)
		cmd := commandIn(dir, testenv.Netlayer(t), "build")
		testenv.Must(t, cmd.Start())
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		testenv.Must(t, testenv.Poll(10*time.Minute, time.Millisecond, func() error {
			if len(ended) > 0 {
				return nil
			}
			_, err := os.Stat(filepath.Join(dir, ".out.netlayer-tmp/new/rootfs"))
			return err
		}))
		_ = cmd.Process.Signal(signal) // It may have exited already.
		want := earlier
		if <-ended == nil {
			want = finished
		}
		if diff := cmp.Diff(want, testenv.Listing(t, out)); diff != "" {
			t.Errorf("%s: %s", signal, diff)
		}
		if r := netlayer(t, dir, "build"); r.Status != 0 || len(glob(t, dir, "*")) != 2 {
			t.Errorf("after %s: %v, leaving %v", signal, r, glob(t, dir, "*"))
		}
	}
}

func TestAUsersDirectoryIsNeverEmptied(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"netlayer.toml": specHead, "out/Containerfile": "mine"})
	before := testenv.Listing(t, dir)
	for _, out := range []string{"out", ".", "netlayer.toml"} {
		if r := netlayer(t, dir, "build", "-o", out); r.Status != 1 || !strings.Contains(r.Stderr, "-o") {
			t.Errorf("%s: %v", out, r)
		}
	}
	if diff := cmp.Diff(before, testenv.Listing(t, dir)); diff != "" {
		t.Error(diff)
	}
}

var awkwardTexts = []string{
	`a"b`, "a'b", "a\nRUN touch x", "a$(touch x)", "a`touch x`", "a${HOME}", "a\\", "a\r", "a\n",
}

func TestSpecialTextIsRefusedWhereItCouldBeCode(t *testing.T) {
	const network = specHead + "[[network]]\n"
	for _, template := range []string{
		"name = %s\nbase = \"os\"", "name = \"a\"\nbase = %s", "name = \"a\"\nbase = \"os\"\nversion = %s",
		specHead + "platform = %s", specHead + "runtime = %s", specHead + "plugins = [%s]",
		specHead + "manifests = [%s]",
		specHead + "blueprint = %s", specHead + "extends = %s", specHead + "health.required = [%s]",
		specHead + "ovn.bridge_mappings.plant = %s", specHead + "ovn.bridge_mappings.%s = \"br0\"",
		specHead + "assets.%s.path = \"netlayer.toml\"", specHead + "assets.mine.module = %s",
		specHead + "uplinks.%s.names = [\"eth1\"]",
		network + "type = \"bridge\"\nname = %s", network + "type = \"bridge\"\nname = \"a\"\nnamespace = %s",
	} {
		for _, text := range awkwardTexts {
			spec := fmt.Sprintf(template, quote(t, text))
			if r := netlayer(t, testenv.WriteFiles(t, map[string]string{"netlayer.toml": spec}),
				"build"); r.Status != 1 || r.Stdout != "" {
				t.Errorf("%s\ngot %v", spec, r)
			}
		}
	}
}

func TestSpecialTextStaysTextElsewhere(t *testing.T) {
	text := strings.Join(awkwardTexts, " ")
	const directory = "-it's $(touch x) \"a\" #1"
	dir := testenv.WriteFiles(t, map[string]string{
		"netlayer.toml": specHead + bridgeNetwork +
			fmt.Sprintf("annotations.note = %[1]s\nargs.note = %[1]s\n", quote(t, text)),
	})
	r := netlayer(t, dir, "build", "--output="+directory)
	if r.Status != 0 {
		t.Fatal(r)
	}
	nad := bakedNADs(t, filepath.Join(dir, directory))[0]
	var config struct{ Args struct{ Note string } }
	if err := json.Unmarshal([]byte(nad.Spec.Config), &config); err != nil || config.Args.Note != text ||
		nad.Metadata.Annotations["note"] != text {
		t.Errorf("got %+v, %v", nad, err)
	}
	for path := range rootfs(t, filepath.Join(dir, directory)) {
		if strings.ContainsAny(path, "$`\"'\n") {
			t.Errorf("the layer holds %q", path)
		}
	}

	// A shell must see the printed directory as one word.
	_, arguments, _ := strings.Cut(r.Stdout, "podman build ")
	arguments, _, _ = strings.Cut(arguments, "\n")
	if words := testenv.Output(t, commandIn(dir, "sh", "-c", `printf '%s\n' `+arguments)); !strings.HasSuffix(words,
		"\n./"+directory+"\n") {
		t.Errorf("a shell reads %q", words)
	}
}
