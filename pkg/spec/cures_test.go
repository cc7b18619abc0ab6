package spec_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

func TestPoolsAndBondsInOtherToolsWords(t *testing.T) {
	for line, cure := range map[string]string{
		"sriov.du.driver = 'iavf'":            `write "kernel" for the card's own VF driver`,
		"sriov.du.driver = 'netdevice'":       `write "kernel" for the card's own VF driver`,
		"sriov.du.driver = 'vfio'":            `for DPDK, write "vfio-pci"`,
		"sriov.du.driver = 'igb_uio'":         `for DPDK, write "vfio-pci"`,
		"sriov.du.driver = 'kernal'":          `did you mean "kernel"?`,
		"sriov.du.numVfs = 4":                 `did you mean "vfs"?`,
		"sriov.du.resourceName = 'a/b'":       `did you mean "resource"?`,
		"sriov.du.vlan = 5":                   "in each [[network]]",
		"sriov.du.mtu = 9000":                 "[uplinks.NAME]",
		"sriov.du.iommu = true":               "under [host]",
		"sriov = { uplink = 'a', vfs = 4 }":   "write [sriov.NAME]",
		"bridges.uplink = 'a'":                "write [bridges.NAME]",
		"[[sriov]]":                           "write [sriov.NAME], with one bracket",
		"uplinks.a.bond = ['b', 'c']":         "write bond = { ports",
		"pools.du.vfs = 4":                    "[sriov.NAME]",
		"uplinks.a.vfs = 4":                   "[sriov.NAME]",
		"bonds.lan.ports = []":                "a bond is an uplink",
		"uplinks.a.ports = []":                "in bond = {",
		"uplinks.a.bond.mtu = 9000":           "beside bond",
		"uplinks.a.bond.slaves = []":          `did you mean "ports"?`,
		"uplinks.a.bond.mode = 4":             `write "802.3ad"`,
		"uplinks.a.bond.mode = '1'":           `write "active-backup"`,
		"uplinks.a.bond.mode = 'LACP'":        `write "802.3ad"`,
		"uplinks.a.bond.mode = 6":             "no balance-alb bond",
		"uplinks.a.bond.mode = 'balance-rr'":  "no balance-rr bond",
		"uplinks.a.bond.mode = '7'":           "one of active-backup, 802.3ad",
		"uplinks.a.bond.mode = 7":             "one of active-backup, 802.3ad",
		"uplinks.a.bond.lacp_rate = 1":        `write its name, "fast"`,
		"uplinks.a.bond.xmit_hash_policy = 1": "one of layer2, layer2+3, layer3+4",
	} {
		dir := testenv.WriteFiles(t, map[string]string{spec.DefaultFile: "name = 'a'\nbase = 'os'\n" + line})
		_, findings := spec.Load(&source.Files{}, filepath.Join(dir, spec.DefaultFile))
		if len(findings) != 1 || findings[0].Line != 3 || !strings.Contains(findings[0].Message, cure) {
			t.Errorf("%s: got %v, want …%s…", line, findings, cure)
		}
	}
}
