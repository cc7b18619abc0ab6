package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
)

var rule = source.Rule{Name: "some-rule"}

func render(t *testing.T, format Format, text string, findings ...source.Finding) string {
	t.Helper()
	files := &source.Files{}
	files.ReadStream("f", strings.NewReader(text))
	var out strings.Builder
	testenv.Must(t, Write(&out, format, files, findings))
	return out.String()
}

func at(line, column int) source.Position {
	return source.Position{File: "f", Line: line, Column: column}
}

func TestTextPutsTheCaretUnderTheCharacter(t *testing.T) {
	long := strings.Repeat("a", 500) + "X" + strings.Repeat("b", 500)
	got := render(t, Text, "\t日本e\u0301\x1b X\n"+long,
		rule.Warnf(at(0, 0), "whole"), rule.Errorf(at(1, 8), "wide"), rule.Errorf(at(2, 501), "long"))
	want := "f: warning: whole [some-rule]\n" +
		"f:1:8: error: wide [some-rule]\n" +
		"    1 |     日本e\u0301\\x1b X\n" +
		"      |               ^\n" +
		"f:2:501: error: long [some-rule]\n" +
		"    2 | …" + long[420:580] + "…\n" +
		"      | " + strings.Repeat(" ", 81) + "^\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestColorWrapsOnlyOurOwnText(t *testing.T) {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	writeText(out, true, &source.Files{}, source.Findings{rule.Errorf(at(0, 0), "\x1b[2J")})
	testenv.Must(t, out.Flush())
	if want := "\x1b[1mf\x1b[0m: \x1b[1;31merror\x1b[0m: \\x1b[2J \x1b[2m[some-rule]\x1b[0m\n"; text.String() != want {
		t.Errorf("got %q, want %q", text.String(), want)
	}
}

func TestGitHubEscapes(t *testing.T) {
	got := render(t, GitHub, "",
		rule.Errorf(source.Position{File: "a,b:c%\n.yaml", Line: 3, Column: 4}, "100%%\r\n::error::x"),
		rule.Warnf(at(0, 0), "whole"))
	want := "::error file=a%2Cb%3Ac%25%0A.yaml,line=3,col=4,title=some-rule::100%25%0D%0A::error::x\n" +
		"::warning file=f,title=some-rule::whole\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestUsersTextStaysInert(t *testing.T) {
	const text = "::stop-commands::x \x1b[2J\u009b\u202e\x7f\x07\U000e0001 ##[error]"
	finding := rule.Errorf(source.Position{File: text, Line: 1, Column: 1}, "%s\n%s", text, text)
	for _, format := range Formats() {
		got := render(t, Format(format), text, finding, rule.Errorf(at(1, 1), "shows the line"),
			rule.Errorf(at(1, 32), "parts the ##["))
		if strings.ContainsAny(got, "\x1b\u009b\u202e\x7f\x07\U000e0001") || strings.Contains("\n"+got, "\n::stop") ||
			strings.Contains(got, "##[") {
			t.Errorf("%s: %q", format, got)
		}
	}
	var decoded struct{ Findings source.Findings }
	if err := json.Unmarshal([]byte(render(t, JSON, "", finding)), &decoded); err != nil ||
		decoded.Findings[0] != finding {
		t.Errorf("JSON does not give the finding back: %v, %v", decoded, err)
	}
}

func TestJSONAlwaysHasAList(t *testing.T) {
	if got := render(t, JSON, ""); got != "{\n  \"findings\": []\n}\n" {
		t.Errorf("got %q", got)
	}
}

func TestGuardKeepsOnlyLinesAndTabs(t *testing.T) {
	var out strings.Builder
	fmt.Fprint(Guard(&out), "a\tb\x1b[2J\r\n\t::warning::x ##[group]\nfd00::1\n")
	if want := "a\tb\\x1b[2J\\r\n\t\\::warning::x ##\\[group]\nfd00::1\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
