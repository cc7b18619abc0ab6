package nadsync_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestSync(t *testing.T) {
	s := testCluster{cluster.Start(t)}
	t.Run("first boot", s.firstBoot)
	t.Run("update and rollback", s.updateAndRollback)
	t.Run("a dropped NAD that pods use", s.droppedInUse)
	t.Run("a NAD that was there before", s.adoption)
	t.Run("two servers", s.twoServers)
	t.Run("a boot with nothing changed", s.unchanged)
	t.Run("what an earlier release applied", s.earlierRelease)
	t.Run("any difference is repaired", s.repair)
	t.Run("a worker on another image", s.workerOnAnotherImage)
	t.Run("a server before its admin kubeconfig", s.lateAdmin)
	t.Run("a refused NAD", s.refused)
	t.Run("interrupted at any moment", s.interrupted)
	t.Run("networks that wait for a value", s.waitingNetworks)
	t.Run("a sync that began with earlier values", s.syncWithEarlierValues)
	t.Run("sites that disagree", s.sitesThatDisagree)
	t.Run("an earlier Multus", s.leftovers)
	t.Run("whereabouts", s.whereabouts)
	t.Run("an uninstaller that deletes the CRD", s.deletedCRD)
	t.Run("the documented clean-up", s.cleanUp)
}

func (s testCluster) firstBoot(t *testing.T) {
	sync(t, boot(t, s.server(t), "1", nil))
	node := s.Client(t, s.NodeKubeconfig)
	if err := node.Get(t.Context(), kube.NADPath("default", "absent"), nil); !kube.IsNotFound(err) {
		t.Errorf("a node that gets a NAD: %v", err)
	}
	if err := node.Get(t.Context(), kube.NADs, nil); kube.Code(err) != http.StatusForbidden {
		t.Errorf("a node that lists NADs: %v", err)
	}

	namespace := device.Object{
		APIVersion: "v1",
		Kind:       device.KindNamespace,
		Metadata:   device.Metadata{Name: "first", Labels: map[string]string{"team": "video"}},
	}
	nad := devicedir.NAD("first/cameras", "{\n  \"type\": \"bridge\", \"note\": \"<é \\\" \U0001F3A5>\"\n}")
	nad.Metadata.Annotations = map[string]string{device.ResourceNameAnnotation: "example.com/nic"}
	layer := s.server(t).Boot(t, device.Description{Name: "plant"}, namespace, nad)
	testenv.WantText(t, sync(t, layer), "created NAD first/cameras")
	before := s.nad(t, "first", "cameras")
	if !nadsync.Matches(nad, before) {
		t.Errorf("got %+v", before)
	}
	var live kube.Object
	testenv.Must(t, s.Admin.Get(t.Context(), kube.Namespaces+"/first", &live))
	if live.Metadata.Labels["team"] != "video" {
		t.Errorf("the namespace has labels %v", live.Metadata.Labels)
	}
	sync(t, layer)
	if diff := cmp.Diff(before, s.nad(t, "first", "cameras")); diff != "" {
		t.Errorf("a second run changed the NAD:\n%s", diff)
	}
}

func (s testCluster) updateAndRollback(t *testing.T) {
	m := s.server(t)
	sync(t, boot(t, m, "1", configs{"update/same": "s", "update/changed": "old", "update/dropped": "d"}))
	s.createByHand(t, devicedir.NAD("update/mine", "m"))
	copied := devicedir.NAD("update/copy", "c")
	copied.Metadata = s.nad(t, "update", "dropped").Metadata.Metadata
	copied.Metadata.Name = "copy"
	s.createByHand(t, copied)
	mine, same := s.nad(t, "update", "mine"), s.nad(t, "update", "same")

	sync(t, boot(t, m, "2", configs{"update/same": "s", "update/changed": "new", "update/added": "a"}))
	s.wantNADs(t, "update", configs{
		"update/same": "s", "update/changed": "new", "update/added": "a", "update/mine": "m", "update/copy": "c",
	})
	if diff := cmp.Diff(same, s.nad(t, "update", "same")); diff != "" {
		t.Errorf("a NAD that did not change was written:\n%s", diff)
	}

	testenv.Must(t, s.Admin.Patch(t.Context(), kube.NADPath("update", "same")+"?fieldManager=kubectl-edit",
		json.RawMessage(`{"spec":{"config":"edited"}}`), nil))
	sync(t, boot(t, m, "1", configs{"update/same": "s", "update/changed": "old", "update/dropped": "d"}))
	s.wantNADs(t, "update", configs{
		"update/same": "s", "update/changed": "old", "update/dropped": "d", "update/mine": "m", "update/copy": "c",
	})

	sync(t, boot(t, m, "3", nil))
	s.wantNADs(t, "update", configs{"update/mine": "m", "update/copy": "c"})
	if diff := cmp.Diff(mine, s.nad(t, "update", "mine")); diff != "" {
		t.Errorf("a NAD made by hand was touched:\n%s", diff)
	}
}

func (s testCluster) droppedInUse(t *testing.T) {
	const networks = "k8s.v1.cni.cncf.io/networks"
	pods := []struct {
		name, namespace, key, value, status string
		keeps                               bool
	}{
		{"short", "use", networks, "other, short@eth1", `{}`, true},
		{"far", "default", networks, "use/far", `{}`, true},
		{"list", "default", networks, `[{"name":"list","namespace":"use"}]`, `{}`, true},
		{"attached", "default", "k8s.v1.cni.cncf.io/network-status", `[{"name":"use/attached"}]`, `{}`, true},
		{"primary", "default", "v1.multus-cni.io/default-network", "use/primary", `{}`, true},
		{"rebooted", "use", networks, "rebooted", `{"phase":"Failed","reason":"Terminated"}`, true},
		{"done", "use", networks, "done", `{"phase":"Succeeded"}`, false},
		{"namesake", "default", networks, "namesake", `{}`, false},
	}
	m, all, kept := s.server(t), configs{}, configs{}
	for _, pod := range pods {
		all["use/"+pod.name] = "c"
		if pod.keeps {
			kept["use/"+pod.name] = "c"
		}
		s.CreatePod(t, pod.namespace, pod.name, map[string]string{pod.key: pod.value})
		s.ReportStatus(t, kube.PodPath(pod.namespace, pod.name), pod.status)
	}
	sync(t, boot(t, m, "1", all))
	testenv.WantText(t, sync(t, boot(t, m, "2", nil)),
		"kept NAD use/far, which this image does not have: used by pod default/far")
	s.wantNADs(t, "use", kept)
	for _, pod := range pods {
		s.DeletePod(t, pod.namespace, pod.name)
	}
	sync(t, m.Reboot(t))
	s.wantNADs(t, "use", configs{})
}

func (s testCluster) adoption(t *testing.T) {
	m := s.server(t)
	s.createByHand(t, devicedir.NAD("adopt/lan", "theirs"))
	testenv.WantText(t, sync(t, boot(t, m, "1", configs{"adopt/lan": "one"})), "adopted NAD adopt/lan")
	sync(t, boot(t, m, "2", configs{"adopt/lan": ""}))
	s.wantNADs(t, "adopt", configs{"adopt/lan": ""})
	for range 2 {
		sync(t, boot(t, m, "3", nil))
		s.wantNADs(t, "adopt", configs{"adopt/lan": "theirs"})
	}
	if marks := s.nad(t, "adopt", "lan").Metadata; len(marks.Labels)+len(marks.Annotations) > 0 {
		t.Errorf("marks were left: %v %v", marks.Labels, marks.Annotations)
	}
}

func (s testCluster) twoServers(t *testing.T) {
	first, second := s.server(t), devicedir.New(t, platform.Kubeadm, s.join(t, "node-2"), s.AdminKubeconfig)
	old, updated := configs{"two/lan": "old", "two/dropped": "d"}, configs{"two/lan": "new"}
	sync(t, boot(t, second, "1", old))
	testenv.WantText(t, sync(t, boot(t, first, "2", updated)), "in the image of server node-2")
	s.wantNADs(t, "two", configs{"two/lan": "new", "two/dropped": "d"})

	// The last boot wins, and its record holds once its kubelet has reported that boot.
	seen := s.nad(t, "two", "dropped").Metadata.ResourceVersion
	layer := second.Reboot(t)
	sync(t, layer)
	if err := s.Admin.Delete(t.Context(), kube.NADPath("two", "dropped"), seen); kube.Code(err) != http.StatusConflict {
		t.Fatalf("another server's delete, decided before this boot: %v", err)
	}
	s.wantNADs(t, "two", old)
	if change := nadsync.LastChange(devicedir.NAD("two/lan", "new"),
		s.nad(t, "two", "lan")); change.By != "netlayer, from plant 1 on node-2" {
		t.Errorf("changed by %+v", change)
	}
	bootID, err := layer.BootID()
	testenv.Must(t, err)
	s.ReportStatus(t, kube.Nodes+"/node-2", fmt.Sprintf(`{"nodeInfo":{"bootID":%q}}`, bootID))
	sync(t, first.Reboot(t))
	s.wantNADs(t, "two", configs{"two/lan": "new", "two/dropped": "d"})

	s.ReportStatus(t, kube.Nodes+"/node-2", `{"nodeInfo":{"bootID":"one without netlayer"}}`)
	sync(t, first.Reboot(t))
	s.wantNADs(t, "two", updated)
}

func (s testCluster) workerOnAnotherImage(t *testing.T) {
	server, worker := s.server(t), devicedir.New(t, platform.K3s, s.join(t, "agent"), "")
	sync(t, boot(t, server, "1", configs{"work/lan": "old"}))

	layer := boot(t, worker, "2", configs{"work/lan": "new"})
	finish := start(t, layer, time.Hour)
	awaitReason(t, layer, "this image's version of work/lan", false)
	sync(t, boot(t, server, "2", configs{"work/lan": "new"}))
	finish()

	testenv.WantText(t, sync(t, boot(t, worker, "1", configs{"work/lan": "old", "work/own": "o"})),
		"pods get the cluster's NADs")
	s.wantNADs(t, "work", configs{"work/lan": "new"})
}

func (s testCluster) lateAdmin(t *testing.T) {
	for platform, sign := range map[*platform.Platform]string{
		platform.MicroShift: "/etc/hostname",
		platform.K3s:        "/var/lib/rancher/k3s/server/tls/server-ca.crt",
		platform.Kubeadm:    "/etc/kubernetes/manifests/kube-apiserver.yaml",
	} {
		m, nads := devicedir.New(t, platform, "", ""), configs{"late/lan": platform.Name}
		layer := boot(t, m, "1", nads)
		finish := start(t, layer, 0)
		awaitReason(t, layer, "no such file", false)
		m.Write(t, sign, "")
		m.Write(t, platform.NodeKubeconfig, testenv.ReadFile(t, s.NodeKubeconfig))
		awaitReason(t, layer, "this node is a server", false)
		m.Write(t, platform.AdminKubeconfig, testenv.ReadFile(t, s.AdminKubeconfig))
		finish()
		s.wantNADs(t, "late", nads)

		// Pods need not wait for it when the cluster is right already.
		m.Remove(t, platform.AdminKubeconfig)
		layer = m.Reboot(t)
		finish = start(t, layer, 0)
		awaitReason(t, layer, "this node is a server", true)
		m.Write(t, platform.AdminKubeconfig, testenv.ReadFile(t, s.AdminKubeconfig))
		finish()
	}
}

func (s testCluster) refused(t *testing.T) {
	layer := boot(t, s.server(t), "1", configs{"refuse/Bad_Name": "b", "refuse/good": "g"})
	start(t, layer, 0)
	awaitReason(t, layer, `"Bad_Name" is invalid`, false)
	s.wantNADs(t, "refuse", configs{"refuse/good": "g"})
}

// interrupted stops sync at random moments, as a power cut would. It keeps nothing outside /run.
func (s testCluster) interrupted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := s.server(t)
	s.createByHand(t, devicedir.NAD("cut/n0", "theirs"))
	image := func(version int) (baked, cluster configs) {
		baked, cluster = configs{}, configs{"cut/n0": "theirs"}
		for i := range 6 {
			if id := fmt.Sprint("cut/n", i); random.IntN(2) == 0 {
				baked[id], cluster[id] = fmt.Sprint(version), fmt.Sprint(version)
			}
		}
		return baked, cluster
	}
	for version := range 10 {
		baked, _ := image(-version)
		layer := boot(t, m, "cut", baked)
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(60))*time.Millisecond)
		_ = nadsync.Run(ctx, layer, 0, io.Discard) // It may or may not get to the end.
		cancel()
		if layer.Has(device.SyncedPath) {
			for _, nad := range layer.NADs {
				if !nadsync.Matches(nad, s.nad(t, "cut", nad.Metadata.Name)) {
					t.Fatalf("pods were released before %s was applied", nad.ID())
				}
			}
		}
		sync(t, m.Reboot(t))
		baked, want := image(version)
		sync(t, boot(t, m, "whole", baked))
		s.wantNADs(t, "cut", want)
	}
}

func (s testCluster) leftovers(t *testing.T) {
	s.createDaemonSet(t, "openshift-multus", "multus", "registry.example.com/release@sha256:"+strings.Repeat("0", 64))
	s.createDaemonSet(t, "openshift-multus", "dhcp-daemon", "registry.example.com/release")
	s.createDaemonSet(t, "kube-system", "renamed", "registry.example.com:5000/mirror/multus-cni:v4")
	s.createDaemonSet(t, "kube-system", "multus-whereabouts", "registry.example.com/multus-cni/whereabouts")
	s.CreatePod(t, "openshift-multus", "multus-abcde", nil)
	testenv.Must(t, s.Admin.Patch(t.Context(), kube.PodPath("openshift-multus", "multus-abcde"), json.RawMessage(
		`{"metadata":{"ownerReferences":[{"apiVersion":"apps/v1","kind":"DaemonSet","name":"multus","uid":"1"}]}}`),
		nil))
	m := devicedir.New(t, platform.MicroShift, s.NodeKubeconfig, s.AdminKubeconfig)
	m.Write(t, "/etc/cni/net.d/00-multus.conf", `{"type":"multus"}`)
	m.Write(t, "/etc/cni/net.d/multus.d/multus.kubeconfig", "")
	m.Write(t, "/etc/cni/net.d/10-ovn-kubernetes.conf", `{"type":"ovn-k8s-cni-overlay"}`)
	untouched := func(description device.Description) string {
		t.Helper()
		layer := m.Boot(t, description)
		log := sync(t, layer)
		sets, err := nadsync.LeftoverDaemonSets(t.Context(), s.Admin)
		if files := nadsync.LeftoverFiles(layer); len(sets) != 3 || len(files) != 2 {
			t.Fatalf("%d DaemonSets (%v) and files %v are left:\n%s", len(sets), err, files, log)
		}
		return log
	}
	untouched(device.Description{})

	remove := device.Description{RemoveLeftovers: true}
	m.Write(t, "/etc/microshift/config.yaml", "network: {multus: {status: Enabled}}")
	testenv.WantText(t, untouched(remove), "MicroShift still wants it: see /etc/microshift/config.yaml")
	m.Write(t, "/etc/microshift/config.d/10-off.yaml", "network: {multus: {status: Disabled}}")
	worker := devicedir.New(t, platform.Kubeadm, s.join(t, "behind"), "")
	testenv.WantText(t, untouched(remove), "node behind does not run netlayer")
	sync(t, worker.Boot(t, remove))

	layer := m.Boot(t, remove)
	finish := start(t, layer, 0)
	awaitReason(t, layer, "pod openshift-multus/multus-abcde has not ended", true)
	s.DeletePod(t, "openshift-multus", "multus-abcde")
	finish()
	sets, err := kube.List[kube.Object](t.Context(), s.Admin, kube.DaemonSets, nil)
	if len(sets) != 1 || sets[0].Metadata.Name != "multus-whereabouts" {
		t.Errorf("DaemonSets left: %v, %v", sets, err)
	}
	if layer.Has("/etc/cni/net.d/00-multus.conf") || layer.Has("/etc/cni/net.d/multus.d") ||
		!layer.Has("/etc/cni/net.d/10-ovn-kubernetes.conf") {
		t.Error("the wrong files are left")
	}
}

func (s testCluster) deletedCRD(t *testing.T) {
	m, nads := s.server(t), configs{"lost/baked": "b"}
	sync(t, boot(t, m, "1", nads))
	s.createByHand(t, devicedir.NAD("lost/mine", "m"))
	s.Kubectl(t, "", "delete", "crd", "network-attachment-definitions.k8s.cni.cncf.io")
	sync(t, boot(t, m, "1", nads))
	s.wantNADs(t, "lost", nads)
}

func (s testCluster) cleanUp(t *testing.T) {
	s.createByHand(t, devicedir.NAD("clean/mine", "m"))
	s.createByHand(t, devicedir.NAD("clean/adopted", "a"))
	nads := configs{"clean/baked": "b", "clean/adopted": "a"}
	sync(t, boot(t, s.server(t), "1", nads))

	documented := regexp.MustCompile(`(?m)^kubectl (delete .*origin=image.*)$`).
		FindStringSubmatch(testenv.ReadFile(t, testenv.Repo(t, "docs", "removing.md")))
	if documented == nil {
		t.Fatal("docs/removing.md lacks the command")
	}
	deleted := s.Kubectl(t, "", strings.Fields(documented[1])...)
	testenv.WantText(t, deleted, `clusterrole.rbac.authorization.k8s.io "netlayer-read-networks" deleted`)
	testenv.WantText(t, deleted, `clusterrolebinding.rbac.authorization.k8s.io "netlayer-read-networks" deleted`)
	s.wantNADs(t, "clean", configs{"clean/mine": "m", "clean/adopted": "a"})

	// With the role gone, a worker has nothing to give its pods, however short its grace.
	node := s.Client(t, s.NodeKubeconfig)
	testenv.WaitUntil(t, "the node may not read NADs", func() bool {
		_, err := nadsync.Read(t.Context(), node, nil)
		return err != nil
	})
	layer := boot(t, devicedir.New(t, platform.Kubeadm, s.join(t, "worker"), ""), "1", nads)
	finish := start(t, layer, 0)
	awaitReason(t, layer, "nodes may not read NADs", false)
	sync(t, boot(t, s.server(t), "1", nads))
	finish()
}
