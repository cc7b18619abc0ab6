package status

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestKernelArguments(t *testing.T) {
	const (
		iommu, pages = "intel_iommu=on iommu=pt", "default_hugepagesz=2M hugepages=64"
		all          = iommu + " " + pages
		ostree       = "ostree=/ostree/boot.1/os/a/0 "
		unit, count  = "/sys/class/iommu/dmar0", "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"
		missing      = "warning kernel-args-missing"
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		cmdline     string
		files       files
		fault, text string
	}{
		"in effect":  {ostree + all, files{unit: "", count: "64\n"}, "", "intel_iommu=on, iommu=pt, default_"},
		"more pages": {"hugepages=64 default_hugepagesz=2M " + iommu, files{unit: "", count: "99\n"}, "", ""},
		"rpm-ostree": {
			ostree + pages, files{"/usr/bin/rpm-ostree": "", count: "64"}, missing,
			"run rpm-ostree kargs --append=intel_iommu=on --append=iommu=pt, and",
		},
		"an earlier count": {
			ostree + iommu + " default_hugepagesz=2M hugepages=640 hugepages=$(x)",
			files{"/usr/bin/rpm-ostree": "", unit: ""}, missing,
			"kargs --delete=default_hugepagesz=2M --delete=hugepages=640 " +
				"--append=default_hugepagesz=2M --append=hugepages=64, and",
		},
		"bootc alone": {ostree, nil, missing, "/boot/loader/entries, add " + all},
		"packages": {
			"hugepages=1", files{"/usr/sbin/grubby": "", "/usr/bin/rpm-ostree": ""}, missing,
			"grubby --update-kernel=ALL --args='" + all + "' --remove-args='hugepages=1'",
		},
		"given to init": {"quiet -- " + all, nil, missing, "kernel command line, add " + all},
		"soft reboot": {
			ostree, files{"/usr/bin/rpm-ostree": "", device.RunDir + "/boot.json": `{"softReboot":5}`},
			// The mock kubelet last reported before it.
			"error node-not-ready, " + missing,
			"run systemctl reboot",
		},
		"firmware":      {all, files{count: "64"}, "warning iommu-missing", "firmware"},
		"switched off":  {all + " amd_iommu=off", files{count: "64"}, "warning iommu-missing", "remove amd_iommu=off"},
		"little memory": {all, files{unit: "", count: "9"}, "warning hugepages-short", "9 of the 64 huge pages of 2M"},
		"other pages": {
			"hugepages=9 " + all, files{unit: "", count: "9"}, "warning hugepages-short", "remove hugepages=9 from",
		},
		"no such size": {all, files{unit: ""}, "warning hugepages-short", "has no huge pages of 2M"},
		"bad count":    {all, files{unit: "", count: ""}, "warning incomplete", "count the huge pages"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, platform.MicroShift)
			d.layer.KernelArgs = strings.Fields(all)
			d.write("/proc/cmdline", c.cmdline+"\n")
			for path, content := range c.files {
				d.write(path, content)
			}
			if got := d.faults(); got != c.fault {
				t.Errorf("the faults are %q, want %q", got, c.fault)
			}
			out, _ := d.status() // faults has judged the exit status.
			testenv.WantText(t, out, c.text)
		})
	}
}
