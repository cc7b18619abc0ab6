package kargs

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Size is that of a huge page, in KiB.
type Size int64

const (
	kib Size = 1
	mib      = kib << 10
	gib      = mib << 10
)

// kernels has the sizes that one kernel can offer together. On arm64 they follow from its base page: these are for
// 4K, which include those for 16K, and for 64K.
var kernels = map[string][][]Size{
	"amd64": {{2 * mib, gib}},
	"arm64": {{64 * kib, 2 * mib, 32 * mib, gib}, {2 * mib, 512 * mib, 16 * gib}},
}

// String is the spelling of the spec and the kernel, such as 2M.
func (s Size) String() string {
	switch {
	case s%gib == 0:
		return strconv.FormatInt(int64(s/gib), 10) + "G"
	case s%mib == 0:
		return strconv.FormatInt(int64(s/mib), 10) + "M"
	}
	return strconv.FormatInt(int64(s), 10) + "K"
}

// ParseSize also reads the spellings of Kubernetes and sysfs, such as hugepages-2Mi and 2048kB, and a number of bytes.
// It returns zero for anything else.
func ParseSize(text string) Size {
	text = strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(text, " ", "")), "hugepages-")
	digits := strings.TrimRight(text, "kmgib")
	number, err := strconv.ParseUint(digits, 10, 40)
	if err != nil {
		return 0
	}
	unit := strings.TrimSuffix(text[len(digits):], "b")
	if unit == "" && number%1024 == 0 {
		return Size(number / 1024)
	}
	return Size(number) * map[string]Size{"k": kib, "m": mib, "g": gib}[strings.TrimSuffix(unit, "i")]
}

// Sizes are those of the architecture's kernels, ascending.
func Sizes(arch string) []Size {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(kernels[arch]...))))
}

// Architectures are those that have [Sizes], sorted.
func Architectures() []string { return slices.Sorted(maps.Keys(kernels)) }

// Coexist reports whether any kernel has both sizes.
func Coexist(a, b Size) bool {
	hasBoth := func(sizes []Size) bool { return slices.Contains(sizes, a) && slices.Contains(sizes, b) }
	for _, ofArch := range kernels {
		if slices.ContainsFunc(ofArch, hasBoth) {
			return true
		}
	}
	return false
}
