package node

import (
	"strings"
	"testing"
)

func TestExitStatus(t *testing.T) {
	for line, want := range map[string]struct {
		status int
		text   string
	}{
		"":                {2, "Usage:"},
		"--help":          {0, "prepare"},
		"perpare":         {2, `unknown command "perpare"`},
		"prepare --help":  {0, "Usage: netlayer-node prepare"},
		"prepare --wrong": {2, "wrong usage"},
		"prepare extra":   {2, `unexpected argument "extra"`},
		"dhcp":            {1, "netlayer-dhcp.socket"},
	} {
		t.Setenv("LISTEN_FDS", "")
		var output strings.Builder
		status := Main(append([]string{"netlayer-node"}, strings.Fields(line)...), &output, &output)
		if status != want.status || !strings.Contains(output.String(), want.text) {
			t.Errorf("%q: status %d, want %d and %q in:\n%s", line, status, want.status, want.text, &output)
		}
	}
}
