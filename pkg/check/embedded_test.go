package check_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/netlayer/netlayer/pkg/check"
)

func embeddedCases(t *testing.T) []txtar.File {
	archive, err := txtar.ParseFile("testdata/embedded/cases.txtar")
	if err != nil {
		t.Fatal(err)
	}
	shorthand := strings.NewReplacer(
		"NAD,", "apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition,",
		"GOOD", `'{"cniVersion":"1.0.0","type":"bridge","bridge":"br1","vlan":30}'`,
		"BAD", `'{"cniVersion":"1.0.0","type":"bridge","bridge":"br1","vlan":‸"30"}'`,
		"POOL", `"ipam":{"type":"host-local","subnet":"10.1.0.0/24"}`,
		"OVN", `"cniVersion":"1.0.0","type":"ovn-k8s-cni-overlay","topology":"layer2"`,
	)
	for i, file := range archive.Files {
		archive.Files[i].Data = []byte("---\n" + shorthand.Replace(string(file.Data)))
	}
	return archive.Files
}

func TestDamagedHoldersGiveWellFormedFindings(t *testing.T) {
	odd := []string{"", "", "null", "[]", "{}", "$", "${X}", "{{", "{{ x }}", `"`, "\\", "\n", "|", "é", "&a ", "*a"}
	random := rand.New(rand.NewPCG(1, 0))
	for _, file := range embeddedCases(t) {
		text := []rune(strings.ReplaceAll(string(file.Data), caret, ""))
		for range 40 {
			start := random.IntN(len(text))
			end := min(start+random.IntN(8), len(text))
			requireWellFormed(t, string(text[:start])+odd[random.IntN(len(odd))]+string(text[end:]))
		}
	}
}

func TestEmbeddedObjects(t *testing.T) {
	for _, file := range embeddedCases(t) {
		t.Run(file.Name, func(t *testing.T) {
			words := strings.Fields(file.Name)
			texts := map[string]string{"f": string(file.Data)}
			var want, got []string
			for _, word := range words {
				if strings.Contains(word, ":") {
					pos := takeCaret(texts)
					want = append(want, fmt.Sprintf("%d:%d %s", pos.Line, pos.Column, word))
				}
			}
			files, set, findings := readText(t, texts["f"])
			findings = check.Run(files, set, nil, findings)
			for _, f := range findings {
				got = append(got, fmt.Sprintf("%d:%d %s:%s", f.Line, f.Column, f.Severity, f.Rule))
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("findings (-want +got):\n%s%s", diff, lines(findings))
			}
			if count := strconv.Itoa(len(set.Networks)); count != words[0] {
				t.Errorf("found %s networks", count)
			}
		})
	}
}
