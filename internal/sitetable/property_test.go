package sitetable

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// cleanRows makes a sound table, and the summary that it must give.
func cleanRows(random *rand.Rand) (rows [][]string, want string) {
	rows = [][]string{{"site", "hostname", "serial", "mac", "vlan", "till_ip"}}
	var lines []string
	for i := range 1 + random.IntN(5) {
		name := fmt.Sprint(pick(random, "north", "Köln, Süd ", "#", `the "old" site; `), i)
		vlan, till := pick(random, "", "120"), pick(random, "", "192.0.2.5/24", "a,b;c", "site", `19"`)
		line := fmt.Sprintf("%s vlan=%s tillip=%s", name, vlan, till)
		for range 1 + random.IntN(2) {
			n := len(rows)
			hostname, serial := pick(random, "", fmt.Sprint("edge-", n)), pick(random, "", fmt.Sprint("CZ ", n))
			mac := fmt.Sprintf("52:54:00:ab:%02x:%02x", random.IntN(256), n)
			rows = append(rows, []string{name, hostname, serial, mac, vlan, till})
			line += fmt.Sprintf(" (%s|%s|%s)", hostname, serial, mac)
		}
		lines = append(lines, line)
	}
	return rows, strings.Join(lines, "\n")
}

func respellMAC(random *rand.Rand, mac string) string {
	bare := strings.ReplaceAll(mac, ":", "")
	return pick(random, strings.ToUpper, strings.ToLower)(pick(random, mac, bare, bare[:6]+"-"+bare[6:],
		bare[:4]+"."+bare[4:8]+"."+bare[8:], bare[:4]+"-"+bare[4:8]+"-"+bare[8:],
		strings.ReplaceAll(mac, ":", "-"), strings.ReplaceAll(mac, ":", " "), strings.ReplaceAll(mac, ":0", ":")))
}

// save writes the rows as a spreadsheet or a person might.
func save(random *rand.Rand, rows [][]string) string {
	separator := pick(random, ",", ";", "\t")
	order, emptyColumns, withNotes := random.Perm(4), random.IntN(3), random.IntN(2) == 0
	write := func(row []string, note string) string {
		cells := []string{row[order[0]], row[order[1]], row[order[2]], row[order[3]], row[4], row[5]}
		if withNotes {
			cells = slices.Insert(cells, 2, note)
		}
		for i, cell := range cells {
			cell = pick(random, "", "", " ", "\u00a0") + cell + pick(random, "", "", " ", "\u00a0", "\u200b")
			if strings.ContainsAny(cell, separator+"\"\n") || random.IntN(4) == 0 {
				cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
			}
			cells[i] = cell
		}
		line := strings.Join(cells, separator) + strings.Repeat(separator, emptyColumns)
		return pick(random, line, strings.TrimRight(line, separator)) + "\n"
	}
	top := pick(random, "", "", "sep="+separator+"\n")
	for range random.IntN(4) {
		top += pick(random, "Stores", "Site", "Site, by region", `"All stores`, `A 19" rack; each site`, "",
			"Site list"+separator+separator, "# site, as of May", "\"Two\nlines\"") + "\n"
	}
	top += write([]string{
		pick(random, "site", "SITE"), pick(random, "hostname", "Host Name", "Host\nname"), "Serial",
		pick(random, "mac", "MAC"), "VLAN", pick(random, "till_ip", "Till IP", "till-ip"),
	}, "# Notes")
	text := top
	for _, row := range rows[1:] {
		row = slices.Clone(row)
		row[3] = respellMAC(random, row[3])
		text += write(row, pick(random, "", "opens\nin May")) +
			pick(random, "", "", "", "\n", "  \n", strings.Repeat(separator, 9)+"\n", top)
	}
	text = pick(random, text, strings.TrimSuffix(text, "\n"))
	text = strings.ReplaceAll(text, "\n", pick(random, "\n", "\r\n", "\r"))
	encoding := pick(random, unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))
	return testenv.Value(encoding.NewEncoder().String(text))
}

func TestAnySavedVariantReadsAsTheCleanTable(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		rows, want := cleanRows(random)
		text := save(random, rows)
		table, findings := read(text)
		if len(findings) > 0 {
			t.Fatalf("seed %d: %q\n%v", seed, text, findings)
		}
		if got := summary(table); got != want {
			t.Fatalf("seed %d: %q\ngot\n%s\nwant\n%s", seed, text, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range mistakes {
		f.Add(c.text)
	}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		rows, _ := cleanRows(random)
		f.Add(save(random, rows))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var files source.Files
		if _, findings := files.ReadStream("t", strings.NewReader(text)); findings != nil {
			return
		}
		table, findings := Read(&files, "t", defaults)
		for _, finding := range findings {
			if strings.ContainsFunc(finding.Message, isControl) || finding.Line > len(files.Lines("t")) {
				t.Errorf("unfit finding %q", finding)
			}
		}
		if table == nil || len(table.Sites) == 0 {
			if findings.Count(source.Error) == 0 {
				t.Error("no site, and no error")
			}
			return
		}
		for _, s := range table.Sites {
			for _, cell := range append(slices.Clone(s.Cells), Cell{s.Name, s.Pos}) {
				there := string([]rune(files.Lines("t")[cell.Pos.Line-1])[cell.Pos.Column-1:])
				isThere := strings.Contains(there, `"`) || strings.HasPrefix(trim(there), cell.Text)
				if !isThere || Unfit(cell.Text) != "" {
					t.Errorf("%q is unfit, or not at %s", cell.Text, cell.Pos)
				}
			}
		}
		wantOneRowForEachDevice(t, table)
	})
}

// wantOneRowForEachDevice asks the code that runs on a device.
func wantOneRowForEachDevice(t *testing.T, table *Table) {
	t.Helper()
	var baked site.Table
	for _, s := range table.Sites {
		baked.Sites = append(baked.Sites, site.Site{Name: s.Name, Devices: s.Devices})
	}
	for _, s := range baked.Sites {
		for _, d := range s.Devices {
			id := site.Identity{Hostname: d.Hostname, Serials: []string{d.Serial}, MACs: []string{d.MAC}}
			if matches := baked.Matches(id); len(matches) != 1 {
				t.Errorf("%v matches %v", d, matches)
			}
		}
	}
}
