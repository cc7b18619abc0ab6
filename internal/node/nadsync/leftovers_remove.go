package nadsync

import (
	"context"
	"fmt"
	"os"
	"strings"
)

// removeLeftovers removes an earlier Multus, if the spec asks for that: a server
// its DaemonSets, and any node its files, once no pod is left to write them again.
func (s *syncer) removeLeftovers(ctx context.Context, node string, server bool) error {
	if !s.layer.RemoveLeftovers {
		return nil
	}
	if sources := MultusInstallers(s.layer); len(sources) > 0 {
		s.logf("kept the earlier Multus, as %s still wants it: see %s",
			s.layer.Platform.Title, strings.Join(sources, ", "))
		return nil
	}
	if server {
		if gone, err := s.removeDaemonSets(ctx); !gone {
			return err
		}
	}
	pods, err := LeftoverPods(ctx, s.node, node)
	if err != nil {
		return err
	}
	if len(pods) > 0 {
		if server {
			return fmt.Errorf("the earlier Multus's pod %s has not ended yet", strings.Join(pods, ", "))
		}
		s.logf("kept the earlier Multus's files, as its pod %s is still here", strings.Join(pods, ", "))
		return nil
	}
	for _, path := range LeftoverFiles(s.layer) {
		if err := os.RemoveAll(s.layer.Path(path)); err != nil {
			return err
		}
		s.logf("deleted %s", path)
	}
	return nil
}

func (s *syncer) removeDaemonSets(ctx context.Context) (gone bool, err error) {
	sets, err := LeftoverDaemonSets(ctx, s.admin)
	if err != nil || len(sets) == 0 {
		return err == nil, err
	}
	nodes, err := listNodes(ctx, s.admin)
	if err != nil {
		return false, err
	}
	for _, node := range nodes {
		if _, ok := recordOf(node); !ok {
			s.logf("kept the earlier Multus, as node %s does not run netlayer and needs it", node.Metadata.Name)
			return false, nil
		}
	}
	for _, set := range sets {
		if err := s.admin.Delete(ctx, "/apis/apps/v1/namespaces/"+set.Namespace+"/daemonsets/"+set.Name,
			""); err != nil {
			return false, fmt.Errorf("delete DaemonSet %s: %w", set.ID(), err)
		}
		s.logf("deleted DaemonSet %s", set.ID())
	}
	return true, nil
}
