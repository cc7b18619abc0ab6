// Package kargs turns a spec's [host] into kernel arguments, and reads those back on the device.
package kargs

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// iommuArgs leave the node's own devices untranslated, so that only vfio pays for the IOMMU. AMD's and Arm's are on
// whenever the firmware offers them, and Intel's is not.
var iommuArgs = map[string][]string{
	"amd64": {"intel_iommu=on", "iommu=pt"},
	"arm64": {"iommu.passthrough=1"},
}

const (
	defaultSizeKey = "default_hugepagesz"
	sizeKey        = "hugepagesz"
	countKey       = "hugepages"
)

// For returns the arguments for an architecture. The largest size of huge page becomes the default one.
//
// The kernel gives a count to the size before it. But bootc takes arguments as a set: it drops a repeated one, and an
// update removes those that went and appends those that came. So the usual "hugepagesz=1G hugepages=4 hugepagesz=2M
// hugepages=4" would lose a count, and an edit would move one to the wrong size. Two forms are safe from that:
//   - One size is the default one, whose count the kernel takes before or after it.
//   - Of several, both halves of a pair name the size and the count, so they come and go together. The kernel reads
//     each value up to the x, as it reads 1GB up to the B.
func For(arch string, iommu bool, pages map[Size]int) []string {
	var args []string
	if iommu {
		args = append(args, iommuArgs[arch]...)
	}
	sizes := slices.Sorted(maps.Keys(pages))
	if len(sizes) == 0 {
		return args
	}
	slices.Reverse(sizes)
	args = append(args, fmt.Sprintf("%s=%s", defaultSizeKey, sizes[0]))
	if len(sizes) == 1 {
		if sizes[0] == gib {
			// On x86, KASLR reads only this key, and without it may put the kernel where a page would have fitted.
			args = append(args, fmt.Sprintf("%s=%s", sizeKey, gib))
		}
		return append(args, fmt.Sprintf("%s=%d", countKey, pages[sizes[0]]))
	}
	for _, size := range sizes {
		count := pages[size]
		args = append(args,
			fmt.Sprintf("%s=%sx%d", sizeKey, size, count), fmt.Sprintf("%s=%dx%s", countKey, count, size))
	}
	return args
}

// Hugepages gives back the pages that [For] was given.
func Hugepages(args []string) map[Size]int {
	pages := map[Size]int{}
	var size Size
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		value, _, _ = strings.Cut(value, "x")

		if key == defaultSizeKey || key == sizeKey {
			size = ParseSize(value)
		} else if count, err := strconv.Atoi(value); err == nil && key == countKey {
			pages[size] = count
		}
	}
	return pages
}

// IsForHugepages reports whether an argument is one of those whose meaning depends on their order.
func IsForHugepages(arg string) bool {
	key, _, _ := strings.Cut(arg, "=")
	return key == defaultSizeKey || key == sizeKey || key == countKey
}

// IsForIOMMU reports whether [For] gives the argument for the IOMMU.
func IsForIOMMU(arg string) bool {
	for _, args := range iommuArgs {
		if slices.Contains(args, arg) {
			return true
		}
	}
	return false
}

// RPMOSTreeCommand edits the arguments where rpm-ostree deploys the image. The words must be safe in a shell.
// Its --append-if-missing will not do, as it is documented to skip a second argument with the same key.
func RPMOSTreeCommand(remove, add []string) string {
	words := []string{"rpm-ostree kargs"}
	for _, arg := range remove {
		words = append(words, "--delete="+arg)
	}
	for _, arg := range add {
		words = append(words, "--append="+arg)
	}
	return strings.Join(words, " ")
}
