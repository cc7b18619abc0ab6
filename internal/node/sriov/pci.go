package sriov

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/node/host"
)

// function is a PCI device as sysfs shows it.
type function struct {
	// root is / but in a test.
	root    string
	address string
}

func (f function) path(name string) string {
	return filepath.Join(f.root, "sys/bus/pci/devices", f.address, name)
}

// functionOf has an empty address for an interface that is no PCI device.
func functionOf(root, link string) function {
	f := function{root, linkTarget(filepath.Join(root, "sys/class/net", link, "device"))}
	if link == "" || !f.exists() {
		f.address = ""
	}
	return f
}

func linkTarget(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

func (f function) exists() bool { return f.address != "" && host.Exists(f.path("")) }

func readText(path string) string {
	text, _ := os.ReadFile(path) // A device has only the attributes that apply to it.
	return strings.TrimSpace(string(text))
}

func readNumber(path string) int {
	number, _ := strconv.Atoi(readText(path))
	return number
}

// writeAttribute leaves the path out of its error, as the caller can name the step better.
func writeAttribute(path, value string) error {
	err := os.WriteFile(path, []byte(value), 0o644)
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return failure.Err
	}
	return err
}

func (f function) driver() string     { return linkTarget(f.path("driver")) }
func (f function) iommuGroup() string { return linkTarget(f.path("iommu_group")) }
func (f function) count() int         { return readNumber(f.path("sriov_numvfs")) }
func (f function) limit() int         { return readNumber(f.path("sriov_totalvfs")) }

// override is the driver that someone has chosen for it, or empty.
func (f function) override() string {
	return strings.TrimSuffix(readText(f.path("driver_override")), "(null)")
}

// link is its interface, which is empty while a pod has it.
func (f function) link() string {
	entries, _ := os.ReadDir(f.path("net")) // There is none without a network driver.
	if len(entries) == 0 {
		return ""
	}
	return entries[0].Name()
}

// vfs are in the order of their indexes.
func (f function) vfs() (vfs []function) {
	for i := range f.count() {
		vfs = append(vfs, function{f.root, linkTarget(f.path("virtfn" + strconv.Itoa(i)))})
	}
	return vfs
}

// probe offers it to the drivers that are loaded. One that is loaded later takes it by itself.
func (f function) probe() error {
	return writeAttribute(filepath.Join(f.root, "sys/bus/pci/drivers_probe"), f.address)
}

func (f function) unbind() error {
	if f.driver() == "" {
		return nil
	}
	if err := writeAttribute(f.path("driver/unbind"), f.address); err != nil {
		return fmt.Errorf("take %s from its driver: %w", f.address, err)
	}
	return nil
}

// groupMate is a device that the IOMMU cannot tell from this one, and that keeps vfio from giving it out alone.
func (f function) groupMate() string {
	entries, _ := os.ReadDir(f.path("iommu_group/devices"))
	for _, entry := range entries {
		mate := function{f.root, entry.Name()}
		if mate != f && !slices.Contains([]string{"", "pcieport", "pci-stub"}, mate.driver()) {
			return mate.address
		}
	}
	return ""
}
