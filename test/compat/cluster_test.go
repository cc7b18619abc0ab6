package compat

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

// TestClusterMarks spells out what the first release reads and writes in a
// cluster. It meets today's sync there in a rolling update, and after a rollback.
func TestClusterMarks(t *testing.T) {
	c := cluster.Start(t)
	root := testenv.WriteFiles(t, map[string]string{
		"etc/kubernetes/kubelet.conf":    testenv.ReadFile(t, c.NodeKubeconfig),
		"etc/kubernetes/admin.conf":      testenv.ReadFile(t, c.AdminKubeconfig),
		"proc/sys/kernel/random/boot_id": "boot-1\n",
	})
	testenv.Must(t, os.CopyFS(root, os.DirFS(release("6440361").path(rootDir))))
	const objects = "usr/lib/netlayer/cluster"
	testenv.Must(t, os.CopyFS(filepath.Join(root, objects), os.DirFS(testenv.Repo(t, "layers", "common", objects))))
	sync := func() {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		testenv.Must(t, nadsync.Run(ctx, testenv.Value(host.LoadLayer(root)), 0, t.Output()))
	}

	c.ReportStatus(t, kube.Nodes+"/"+cluster.NodeName, `{"nodeInfo": {"bootID": "boot-0"}}`)
	sync()
	var node kube.Node
	testenv.Must(t, c.Admin.Get(t.Context(), kube.Nodes+"/"+cluster.NodeName, &node))
	wantJSON(t, "the node's record", `{"layer": "plant 1.2.3", "server": true, "bootIDs": ["boot-1", "boot-0"],
		"networks": ["default/fieldbus", "default/office", "default/robots", "video/cameras"]}`,
		node.Metadata.Annotations["netlayer.github.io/image"])
	var nad json.RawMessage
	testenv.Must(t, c.Admin.Get(t.Context(), kube.NADPath("default", "office"), &nad))
	wantJSON(t, "a NAD's marks", `{"metadata": {"labels": {"netlayer.github.io/origin": "image"}, "annotations": {
		"netlayer.github.io/network": "default/office",
		"netlayer.github.io/applied-by": "plant 1.2.3 on node-1, boot boot-1"}}}`, string(nad))

	// A second server runs the release, whose image has one of two NADs that ours lacks.
	c.AddNode(t, "node-2")
	c.ReportStatus(t, kube.Nodes+"/node-2", `{"nodeInfo": {"bootID": "boot-2"}}`)
	testenv.Must(t, c.Admin.AnnotateNode(t.Context(), "node-2", "netlayer.github.io/image",
		json.RawMessage(`{"layer":"plant 1.0.0","server":true,"bootIDs":["boot-2"],"networks":["default/kept"]}`)))
	for _, name := range []string{"kept", "dropped"} {
		testenv.Must(t, c.Admin.Apply(t.Context(), kube.NADPath("default", name), json.RawMessage(`{
			"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition", "spec": {"config": "{}"},
			"metadata": {"name": "`+name+`", "labels": {"netlayer.github.io/origin": "image"},
				"annotations": {"netlayer.github.io/network": "default/`+name+`"}}}`), nil))
	}
	sync()
	if err := c.Admin.Get(t.Context(), kube.NADPath("default", "kept"), nil); err != nil {
		t.Errorf("the NAD in the other server's record: %v", err)
	}
	if err := c.Admin.Get(t.Context(), kube.NADPath("default", "dropped"), nil); !kube.IsNotFound(err) {
		t.Errorf("the NAD in no record was not deleted: %v", err)
	}
}
