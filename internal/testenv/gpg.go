package testenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// GPG is the real gpg, with a home and an agent that end with the test.
type GPG struct{ home string }

// NewGPG starts with no keys.
func NewGPG(tb testing.TB) *GPG {
	tb.Helper()
	Tools(tb, "gpg", "gpg-agent", "gpgconf")
	// A test's own directory can be too long for the agent's socket.
	g := &GPG{Value(os.MkdirTemp("", "gpg"))}
	// By default the agent spends a third of a second on each use of a passphrase.
	WriteFile(tb, g.home+"/gpg-agent.conf", "s2k-count 65536\n")
	tb.Cleanup(func() {
		Run(tb, "gpgconf", "--homedir", g.home, "--kill", "gpg-agent")
		Must(tb, os.RemoveAll(g.home))
	})
	return g
}

// Run gives gpg an empty passphrase unless args have another, and input as the answers to its questions.
func (g *GPG) Run(tb testing.TB, input string, args ...string) string {
	tb.Helper()
	cmd := exec.Command("gpg", append([]string{
		"--homedir", g.home, "--batch", "--yes", "--no-tty", "--pinentry-mode", "loopback", "--passphrase", "",
		"--command-fd", "0",
	}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return Output(tb, cmd)
}

// Generate makes a key that never expires, and returns its fingerprint.
func (g *GPG) Generate(tb testing.TB, name, algorithm, usage string, flags ...string) string {
	tb.Helper()
	status := strings.Fields(g.Run(tb, "",
		append(flags, "--status-fd", "1", "--quick-generate-key", name, algorithm, usage, "never")...))
	return status[len(status)-1]
}

// Secret exports keys with armour.
func (g *GPG) Secret(tb testing.TB, fingerprints ...string) string {
	tb.Helper()
	return g.Run(tb, "", append([]string{"--armor", "--export-secret-keys"}, fingerprints...)...)
}
