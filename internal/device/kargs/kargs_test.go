package kargs

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Devices keep what one release wrote while the next is compared with it, so these spellings are fixed.
func TestArguments(t *testing.T) {
	for _, c := range []struct {
		arch  string
		iommu bool
		pages map[Size]int
		want  string
	}{
		{"amd64", false, nil, ""},
		{"amd64", true, nil, "intel_iommu=on iommu=pt"},
		{"arm64", true, map[Size]int{2 * mib: 64}, "iommu.passthrough=1 default_hugepagesz=2M hugepages=64"},
		{"amd64", false, map[Size]int{gib: 4}, "default_hugepagesz=1G hugepagesz=1G hugepages=4"},
		{
			"amd64", false,
			map[Size]int{2 * mib: 4, gib: 4},
			"default_hugepagesz=1G hugepagesz=1Gx4 hugepages=4x1G hugepagesz=2Mx4 hugepages=4x2M",
		},
	} {
		if got := strings.Join(For(c.arch, c.iommu, c.pages), " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// update models what bootc does to a boot entry as it goes from one image's arguments to another's.
func update(entry, from, to []string) []string {
	entry = slices.DeleteFunc(slices.Clone(entry), func(arg string) bool {
		return slices.Contains(from, arg) && !slices.Contains(to, arg)
	})
	for _, arg := range to {
		if !slices.Contains(from, arg) && !slices.Contains(entry, arg) {
			entry = append(entry, arg)
		}
	}
	return entry
}

var leadingValue = regexp.MustCompile(`^(\w+)=(\d+)([KMG]?)`)

// reserve models how Linux reads the arguments, from 5.8 on.
func reserve(entry []string) map[Size]int {
	pages, known := map[Size]int{}, map[Size]bool{}
	// Zero stands for the default size until that is named.
	var current, byDefault Size
	ignoreCount := false
	for _, arg := range entry {
		parts := leadingValue.FindStringSubmatch(arg)
		switch size := ParseSize(parts[2] + parts[3]); parts[1] {
		case "default_hugepagesz":
			if !known[size] {
				current = size
			}
			known[size], byDefault, ignoreCount = true, size, false
		case "hugepagesz":
			if ignoreCount = known[size] && (size != byDefault || pages[size]+pages[0] > 0); !ignoreCount {
				known[size], current = true, size
			}
		case "hugepages":
			if !ignoreCount && pages[current] == 0 {
				pages[current], _ = strconv.Atoi(parts[2])
			}
			ignoreCount = false
		}
	}
	if early := pages[0]; early > 0 {
		delete(pages, 0)
		pages[cmp.Or(byDefault, 2*mib)] = early
	}
	return pages
}

func TestTheUsualSpellingDoesNotSurviveAnUpdate(t *testing.T) {
	from := strings.Fields("hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=64")
	to := strings.Fields("hugepagesz=1G hugepages=8 hugepagesz=2M hugepages=64")
	if fresh, updated := reserve(to), reserve(update(from, from, to)); fresh[gib] != 8 || updated[gib] != 0 {
		t.Errorf("a new device has %v, and an updated one %v", fresh, updated)
	}
}

func TestEveryHistoryOfUpdatesReservesWhatTheLastImageAsks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var entry, booted []string
	for range 5000 {
		pages := map[Size]int{}
		for _, size := range kernels["arm64"][0] {
			// Few counts, so that sizes often share one and updates often keep one.
			if random.IntN(2) == 0 {
				pages[size] = 1 + random.IntN(2)
			}
		}
		args := For("arm64", false, pages)
		entry, booted = update(entry, booted, args), args
		if got := reserve(entry); !maps.Equal(got, pages) {
			t.Fatalf("%q reserves %v, want %v", entry, got, pages)
		}
		if got := Hugepages(For("arm64", true, pages)); !maps.Equal(got, pages) {
			t.Fatalf("%q is read back as %v", args, got)
		}
	}
}

func TestParseSize(t *testing.T) {
	for want, texts := range map[Size]string{
		2 * mib: "2M 2m 2Mi 2MB 2MiB 2048kB 2048Ki 2097152 hugepages-2Mi hugepages-2048kB",
		gib:     "1G 1Gi 1GB 1024M 1048576kB",
		0:       "M 2 -2M 2.0M 2T 2MM 2iB 2x 99999999999999999999G",
	} {
		for text := range strings.FieldsSeq(texts) {
			if got := ParseSize(text); got != want {
				t.Errorf("%q is %d KiB, want %d", text, got, want)
			}
		}
	}
}
