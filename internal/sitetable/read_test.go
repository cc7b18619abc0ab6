package sitetable

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
)

var defaults = map[string]string{"vlan": "20"}

// read goes through no file, and so names the table "t".
func read(text string) (*Table, source.Findings) {
	var files source.Files
	if _, findings := files.ReadStream("t", strings.NewReader(text)); findings != nil {
		return nil, findings
	}
	return Read(&files, "t", defaults)
}

// summary has a line for each site, with all that the table says of it but the positions.
func summary(t *Table) string {
	var lines []string
	for _, s := range t.Sites {
		line := s.Name
		for i, cell := range s.Cells {
			line += fmt.Sprintf(" %s=%s", site.Key(t.Columns[i].Name), cell.Text)
		}
		for _, d := range s.Devices {
			line += fmt.Sprintf(" (%s|%s|%s)", d.Hostname, d.Serial, d.MAC)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestReadsWhatPeopleSave(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"rows of one site", "site,hostname,vlan\nn,a,\ns,b,7\nn,c,20", "n vlan= (a||) (c||)\ns vlan=7 (b||)"},
		{"only names", "site\nMünchen Süd\n#12\n東京", "München Süd\n#12\n東京"},
		{"title that is the word", "Site\n\nsite,till\nn,1", "n till=1"},
		{"title as wide as the header", "Site, by region\nsite,till\nn,1", "n till=1"},
		{"title wider than the header", "Stores, tills, site, more\nserial;site\nX1;n", "n (|X1|)"},
		{"title with a label", "Site,All,,\nsite,a,b,c\nn,1", "n a=1 b= c="},
		{"value that is the word", "site,scope\nn,site\ns,global", "n scope=site\ns scope=global"},
		{"stale sep line", "sep=,\nsite;till\nn;1,5", "n till=1,5"},
		{"sep line with a bar", "sep=|\nsite|till\nn|1", "n till=1"},
		{"commas in a header of semicolons", "site;a, b, c\nn;1", "n a,b,c=1"},
		{"wrapped header", "\"Host\nName\",site\na,n", "n (a||)"},
		{"notes", "#,site,# why,#\n1,n,\"two\nlines\",19\" rack\n2,,total", "n"},
		{"comments", "# site list\nsite,a\n# closed:\n# s,2\nn,1", "n a=1"},
		{"value with a hash", "colour,site\n#f00,n", "n colour=#f00"},
		{"space before a quote", `site, dns` + "\n" + `n, "a, ""b"""`, `n dns=a, "b"`},
		{"text formula", "site,serial\nn,=\"00123\"", "n (|00123|)"},
		{"one name in two domains", "site,hostname\nn,a.example.com.\ns,a.example.org",
			"n (a.example.com||)\ns (a.example.org||)"},
		{"hostname that is another's serial", "site,hostname,serial\nn,a1,\ns,,a1", "n (a1||)\ns (|a1|)"},
		{"serial with an E", "site,serial\nn,1E234", "n (|1E234|)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			table, findings := read(c.text)
			if len(findings) > 0 {
				t.Fatal(findings)
			}
			if got := summary(table); got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
		})
	}
}

// mistakes each give one finding, which starts with the place and severity.
var mistakes = []struct {
	text        string
	rule        source.Rule
	start, says string
}{
	{"", ruleEmpty, "t: error", "is empty"},
	{"Stores\nsite,vlan\n,\n", ruleEmpty, "t:2:1: error", "no site"},
	{"\nstore,vlan\nn,1", ruleFormat, "t:2:1: error", `starts with "store,vlan"`},
	{"site vlan\nn 1", ruleFormat, "t:1:1: error", "commas, semicolons or tabs"},
	{"site,#note\nn,\"open\ns,x\n", ruleFormat, "t:2:3: error", "quote"},
	{"site,a,#note\nn,1,\"x\" y\ns,2,\"z\"\n", ruleFormat, "t:2:5: error", "quote"},
	{"n,a\nsite,hostname\ns,b", ruleSkipped, "t:1:1: warning", "header on line 2"},
	{"site,a\nn,1\n#A12,2", ruleSkipped, "t:3:1: warning", "as a comment"},
	{"site,Till IP,till_ip\nn,1,2", ruleHeader, "t:1:14: error", `"till_ip", repeats column 2, "Till IP"`},
	{"site,a,Site\nn,1,n", ruleHeader, "t:1:8: error", "repeats column 1"},
	{"site,a\nn,1,5", ruleHeader, "t:2:5: error", `site "n" has "5" in column 3`},
	{"site,,a\nn,x,1", ruleHeader, "t:2:3: error", "no header"},
	{"site,a\nn,1\na,site\n2,s", ruleHeader, "t:3:1: error", "differs from the one on line 1"},
	{"site,a\nn,1\nsite,a,mac\ns,2", ruleHeader, "t:3:1: error", "differs"},
	{"site,a\x1b\nn,1", ruleCell, "t:1:6: error", "U+001B"},
	{"site,A b\né,\"1\n2\"", ruleCell, "t:2:3: error", `site "é", column "A b": "1\n2" has a line break`},
	{"site,#,a\nn,\"x\néé\",1\t2", ruleCell, "t:3:5: error", "U+0009"},
	{"site,a\nn,1\u202e2", ruleCell, "t:2:3: error", "U+202E"},
	{"site,a\nn," + strings.Repeat("x", site.MaxValueLength+1), ruleCell, "t:2:3: error", `x…" is longer than 1024`},
	{"site,serial\nn,#REF!", ruleCell, "t:2:3: error", "formula"},
	{"a,Site\n1,", ruleName, "t:2:3: error", `nothing in column "Site"`},
	{"a,b,site\n1,2", ruleName, "t:2:3: error", "nothing in column"},
	{"site\n#N/A", ruleName, "t:2:1: error", "formula"},
	{"site\na\ab", ruleName, "t:2:1: error", "U+0007"},
	{"site\n" + strings.Repeat("é", maxNameLength+1), ruleName, "t:2:1: error", "128 characters"},
	{"site\nnorth\nNorth", ruleName, "t:3:1: error", `"North" differs from "north" on line 2`},
	{"site\nS\u00fcd\nSu\u0308d", ruleName, "t:3:1: error", `"Su\u0308d"`},
	{"site,MAC\nn,52:54:00:12:34", ruleIdentity, "t:2:3: error", `site "n", column "MAC": "52:54:00:12:34" is not`},
	{"site,mac\nn,52:54:00:12:34:5g", ruleIdentity, "t:2:3: error", "not a MAC"},
	{"site,mac\nn,5254:00:12:34:56", ruleIdentity, "t:2:3: error", "not a MAC"},
	{"site,mac\nn,-", ruleIdentity, "t:2:3: error", "not a MAC"},
	{"site,mac\nn,1122334455", ruleIdentity, "t:2:3: error", "leading zeros"},
	{"site,mac\nn,5.254E+11", ruleIdentity, "t:2:3: error", "as text"},
	{"site,mac\nn,0000.0000.0000", ruleIdentity, "t:2:3: error", "no interface"},
	{"site,mac\nn,01:00:5e:00:00:01", ruleIdentity, "t:2:3: error", "multicast"},
	{"site;serial\nn;1,23E+11", ruleIdentity, "t:2:3: error", "as text"},
	{"site,serial\nn,To Be Filled By O.E.M.", ruleIdentity, "t:2:3: error", "placeholder"},
	{"site,serial\nn,Default string", ruleIdentity, "t:2:3: error", "placeholder"},
	{"site,hostname\nn,Localhost.localdomain", ruleIdentity, "t:2:3: error", "every device"},
	{"site,hostname\nn,edge 1", ruleIdentity, "t:2:3: error", "not a hostname"},
	{"site,hostname\nn," + strings.Repeat("a", 65), ruleIdentity, "t:2:3: error", "not a hostname"},
	{"site,hostname\nn,192.0.2.1", ruleIdentity, "t:2:3: error", "an address"},
	{"site,hostname\nn,a\ns,", ruleNoIdentity, "t:3:1: warning", `site "s"`},
	{"site,hostname\nn,a\ns,A.example.com", ruleDeviceTwice, "t:3:3: error", `same device as "a" on line 2`},
	{"site,hostname\nn,a.example.com\ns,a", ruleDeviceTwice, "t:3:3: error", `"a.example.com" on line 2`},
	{"site,mac\nn,52:54:00:AB:00:01\nn,5254.00ab.0001", ruleDeviceTwice, "t:3:3: error", "line 2"},
	{"site,serial,hostname\nn,x1,a\nn,x1,a", ruleDeviceTwice, "t:3:6: error", "line 2"},
	{"site,serial\nn,x1\ns,X1", ruleDeviceTwice, "t:3:3: error", "line 2"},
	{"site,a\nn,1\nn,1,", ruleDeviceTwice, "t:3:1: error", "repeats line 2"},
	{"site,hostname,VLAN\nn,a,7\nn,b,", ruleDisagree, "t:3:5: error", `the default "20", but line 2 has "7"`},
	{"site,hostname,till\nn,a,\nn,b,1", ruleDisagree, "t:3:5: error", "line 2 has no value"},
}

func wantOne(t *testing.T, findings source.Findings, rule source.Rule, start, says string) {
	t.Helper()
	if len(findings) != 1 || findings[0].Rule != rule.Name || !strings.HasPrefix(findings[0].String(), start) {
		t.Fatalf("got %v, want one %s at %s", findings, rule.Name, start)
	}
	testenv.WantText(t, findings[0].Message, says)
	if !slices.Contains(Rules(), rule) {
		t.Errorf("Rules lacks %s", rule.Name)
	}
}

func TestMistakesAreReportedAtTheirCells(t *testing.T) {
	for _, c := range mistakes {
		t.Run(c.rule.Name, func(t *testing.T) {
			_, findings := read(c.text)
			wantOne(t, findings, c.rule, c.start, c.says)
		})
	}
}

func TestSoundRowsOutliveTheOthers(t *testing.T) {
	table, findings := read("site,mac,a\nn,bad,1\n,,2\ne,,\"x\ny\"\ns,525400000001,3")
	got, want := summary(table), "n a=1\ns a=3 (||52:54:00:00:00:01)"
	if got != want || findings.Count(source.Error) != 3 {
		t.Errorf("got\n%s\n%v\nwant\n%s", got, findings, want)
	}
}

func TestPositions(t *testing.T) {
	at := func(line, column int) source.Position { return source.Position{File: "t", Line: line, Column: column} }
	got, _ := read("Title\r\n\r\nsite;#;Till  IP;b\r\nSüd;\"é\r\né\"; \"1\";2\r\n\r\n n;é\r\n")
	want := &Table{File: "t", Columns: []Column{{"Till IP", at(3, 8)}, {"b", at(3, 17)}}, Sites: []Site{
		{Name: "Süd", Pos: at(4, 1), Cells: []Cell{{"1", at(5, 5)}, {"2", at(5, 9)}}},
		{Name: "n", Pos: at(7, 2), Cells: []Cell{{"", at(7, 4)}, {"", at(7, 4)}}},
	}}
	if changes := cmp.Diff(want, got); changes != "" {
		t.Error(changes)
	}
}

func TestFilesThatAreNotText(t *testing.T) {
	for content, says := range map[string]string{
		"PK\x03\x04\x14\x00\x06\x00":           "workbook",
		"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00": "workbook",
		"site\nS\xfcd":                         `2:2: error: this is not UTF-8 text; save the sheet as "CSV UTF-8"`,
	} {
		path := filepath.Join(testenv.WriteFiles(t, map[string]string{"t.csv": content}), "t.csv")
		table, findings := Read(&source.Files{}, path, nil)
		if table != nil || len(findings) != 1 {
			t.Fatalf("got %v and %v", table, findings)
		}
		testenv.WantText(t, findings[0].String(), says)
	}
}

// numbered repeats a format that takes one number.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	wide := "site" + numbered(",c%d", maxColumns-1)
	for _, c := range []struct{ most, more, start, says string }{
		{"site" + numbered("\ns%d", maxRows), "\nlast", "t:100002:1", "more than 100000 rows"},
		{wide + numbered("\ns%d", maxValues/(maxColumns-1)), "\nlast", "t:7845:1", "7843 rows, the most for its 256"},
		{wide + "\nn" + strings.Repeat(",", 20_000), "x", "t:2:20002", "256 columns"},
		{"site\nn" + strings.Repeat(",", maxRowSize/2), strings.Repeat(",", maxRowSize), "t:2:", "1 MiB"},
	} {
		if _, findings := read(c.most); len(findings) > 0 {
			t.Errorf("at the limit: %v", findings)
		}
		table, findings := read(c.most + c.more)
		wantOne(t, findings, ruleTooLarge, c.start, c.says)
		if table != nil {
			t.Error("got a part of the table")
		}
	}
}

func TestFindingsAreBounded(t *testing.T) {
	_, findings := read("site,mac" + numbered("\ns%d,bad", 1000) + "\n,bad")
	if len(findings) != maxPerRule+1 || findings[maxPerRule].Rule != ruleName.Name {
		t.Fatalf("got %d findings, the last %v", len(findings), findings[len(findings)-1])
	}
	testenv.WantText(t, findings[maxPerRule-1].Message, "and 950 more")
}

func TestUnique(t *testing.T) {
	check := func(column, first, second string) source.Findings {
		table, findings := read(fmt.Sprintf("site,serial,%s\nn,x,%s\nn,y,%[2]s\ns,z,%s", column, first, second))
		if len(findings) > 0 {
			t.Fatal(findings)
		}
		return table.CheckUnique(0, defaults)
	}
	for _, same := range [][2]string{
		{"Till", "tILL"}, {"7", "007"}, {"0", "00"}, {"192.0.2.5/24", "192.0.2.5/25"}, {"192.0.2.5", "192.0.2.5/24"},
		{"2001:db8::1/64", "2001:DB8:0:0:0:0:0:01"}, {"52:54:00:ab:00:01", "5254.00AB.0001"},
		{"02-00-00-00-00-01", "020000000001"},
	} {
		wantOne(t, check("till", same[0], same[1]), ruleUnique, "t:4:5: error",
			fmt.Sprintf(`"n" has %q on line 2`, same[0]))
	}
	wantOne(t, check("VLAN", "", ""), ruleUnique, "t:4:5", `site "s", column "VLAN": the default "20" must be unique`)
	wantOne(t, check("VLAN", "", "020"), ruleUnique, "t:4:5", `site "n" has the default "20"`)
	for _, other := range [][2]string{{"", ""}, {"10", "100"}, {"", "0"}, {"192.0.2.5/24", "192.0.2.6/24"}} {
		if findings := check("till", other[0], other[1]); len(findings) > 0 {
			t.Error(findings)
		}
	}
}

// BenchmarkRead reports the time for a row, which stays level as the table grows.
func BenchmarkRead(b *testing.B) {
	for _, rows := range []int{400, 4000, 40_000} {
		text := "site,hostname,mac,vlan,till" + numbered("\ns%d,edge-%[1]d,525400%06[1]x,7,2001:db8::%[1]x/64", rows)
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			for b.Loop() {
				if table, findings := read(text); len(findings)+len(table.CheckUnique(1, defaults)) > 0 {
					b.Fatal(findings)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}
