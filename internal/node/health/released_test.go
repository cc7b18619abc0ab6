package health

import (
	"encoding/json"
	"testing"

	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

// An update is judged by the history that an earlier release left, which reads ours after a rollback.
func TestHistoryOfTheFirstRelease(t *testing.T) {
	const released = `[{"deployment":"5f1c","passed":["video/cameras"],"plugged":["enp2s0"]},{"deployment":"09ab"}]`
	var node kube.Node
	node.Metadata.Annotations = map[string]string{"netlayer.github.io/healthy": released}
	if written := string(testenv.Value(json.Marshal(historyOf(node)))); written != released {
		t.Errorf("read and written, the history is %s", written)
	}
}
