package status

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device/kargs"
	"github.com/netlayer/netlayer/internal/node/boot"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// inspectKernel compares the image's kernel arguments with the running kernel's, and with what came of them.
func (r *inspection) inspectKernel(layer *host.Layer) {
	if len(layer.KernelArgs) == 0 {
		return
	}
	cmdline, err := os.ReadFile(layer.Path("/proc/cmdline"))
	if err != nil {
		r.addIncomplete(fmt.Errorf("read the kernel's arguments: %w", err))
		return
	}
	running := strings.Fields(string(cmdline))
	if end := slices.Index(running, "--"); end >= 0 {
		running = running[:end] // The rest is for init.
	}
	var missing []string
	for _, arg := range layer.KernelArgs {
		state := Present
		if !slices.Contains(running, arg) {
			state, missing = Absent, append(missing, arg)
		}
		r.KernelArgs = append(r.KernelArgs, Dependency{Name: arg, State: state})
	}
	if len(missing) > 0 {
		r.add(fault.KernelArgsMissing.New(
			"the kernel was started without "+strings.Join(missing, " "), kargsCure(layer, running, missing)))
	}
	if slices.ContainsFunc(layer.KernelArgs, kargs.IsForIOMMU) && !slices.ContainsFunc(missing, kargs.IsForIOMMU) {
		r.inspectIOMMU(layer, running)
	}
	if !slices.ContainsFunc(missing, kargs.IsForHugepages) {
		r.inspectHugepages(layer, running)
	}
}

func kargsCure(layer *host.Layer, running, missing []string) string {
	if _, soft := boot.Time(layer); soft {
		return "run systemctl reboot, as a soft reboot keeps the kernel's arguments"
	}
	remove, add := []string(nil), missing
	if slices.ContainsFunc(missing, kargs.IsForHugepages) {
		// Their order matters, so all are written anew.
		remove = only(running, func(arg string) bool { return kargs.IsForHugepages(arg) && isPlainWord(arg) })
		add = only(layer.KernelArgs, func(arg string) bool {
			return kargs.IsForHugepages(arg) || slices.Contains(missing, arg)
		})
	}
	edit := "add " + strings.Join(add, " ")
	grubby := fmt.Sprintf("grubby --update-kernel=ALL --args='%s'", strings.Join(add, " "))
	if len(remove) > 0 {
		edit = "remove " + strings.Join(remove, " ") + " and " + edit
		grubby += fmt.Sprintf(" --remove-args='%s'", strings.Join(remove, " "))
	}
	switch deployment, digest := layer.Booted(); {
	case deployment != "" && layer.Has("/usr/bin/rpm-ostree"):
		return "run " + kargs.RPMOSTreeCommand(remove, add) + ", and reboot; only bootc applies an image's arguments"
	case deployment != "" || digest != "":
		return "run mount -o remount,rw /boot; in the options of this image's entry in /boot/loader/entries, " +
			edit + ", and reboot; bootc applies only what changes from one image to the next"
	case layer.Has("/usr/sbin/grubby"):
		return "run " + grubby + ", and reboot"
	}
	return "in the boot loader's kernel command line, " + edit + ", and reboot"
}

// isPlainWord keeps what a shell would interpret out of a command that is meant to be pasted.
func isPlainWord(arg string) bool { return !strings.ContainsAny(arg, "'\"\\$`;&|<>(){}[]*?!") }

func only(args []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !keep(arg) })
}

func (r *inspection) inspectIOMMU(layer *host.Layer, running []string) {
	if units, _ := os.ReadDir(layer.Path("/sys/class/iommu")); len(units) > 0 { // A kernel may lack the class.
		return
	}
	cure := "switch on VT-d, AMD-Vi or the SMMU in the firmware's setup, or give a virtual machine an IOMMU"
	if off := only(running, func(arg string) bool {
		return slices.Contains([]string{"iommu=off", "intel_iommu=off", "amd_iommu=off"}, arg)
	}); len(off) > 0 {
		cure = "remove " + strings.Join(off, " ") + " from the kernel's arguments, and reboot"
	}
	r.add(fault.IOMMUMissing.New("the image asks for an IOMMU, and the kernel has found none", cure))
}

func (r *inspection) inspectHugepages(layer *host.Layer, running []string) {
	shortCure := "lower the count in [host] or add memory, and see that no sysctl or tuned profile sets nr_hugepages"
	if others := only(running, func(arg string) bool {
		return kargs.IsForHugepages(arg) && !slices.Contains(layer.KernelArgs, arg)
	}); len(others) > 0 {
		shortCure = "remove " + strings.Join(others, " ") + " from the kernel's arguments, and reboot"
	}
	wanted := kargs.Hugepages(layer.KernelArgs)
	for _, size := range slices.Sorted(maps.Keys(wanted)) {
		text, err := os.ReadFile(layer.Path(fmt.Sprintf("/sys/kernel/mm/hugepages/hugepages-%dkB/nr_hugepages", size)))
		var reserved int
		if err == nil {
			reserved, err = strconv.Atoi(strings.TrimSpace(string(text)))
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			r.add(fault.HugepagesShort.New(
				fmt.Sprintf("this CPU or kernel has no huge pages of %s", size),
				"choose a size in [host] that /sys/kernel/mm/hugepages lists"))
		case err != nil:
			r.addIncomplete(fmt.Errorf("count the huge pages of %s: %w", size, err))
		case reserved < wanted[size]:
			r.add(fault.HugepagesShort.New(
				fmt.Sprintf("the kernel holds %d of the %d huge pages of %s", reserved, wanted[size], size), shortCure))
		}
	}
}
