package device

import (
	"reflect"
	"slices"
	"testing"

	baked "github.com/netlayer/netlayer/internal/device"
)

const (
	handMadeID  = Namespace + "/by-hand"
	handMadeNAD = `apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata: {name: by-hand}
spec:
  config: '{"cniVersion": "1.0.0", "type": "bridge", "bridge": "br-hand"}'
`
)

func (s *Suite) update(t *testing.T) {
	s.ensureImage(t, s.Images.Previous)
	s.changeBoot(t, s.Images.Current, func(t *testing.T) { s.Deployer.Switch(t, s.Images.Current) })
}

func (s *Suite) rollback(t *testing.T) {
	if booted, rollback := s.deployments(t); booted != s.Images.Current || rollback != s.Images.Previous {
		s.ensureImage(t, s.Images.Previous)
		s.ensureImage(t, s.Images.Current)
	}
	s.changeBoot(t, s.Images.Previous, s.Deployer.Rollback)
}

// changeBoot leads from one working layer to the next, and wants the cluster to follow it and do no more.
func (s *Suite) changeBoot(t *testing.T, image string, action func(*testing.T)) {
	t.Helper()
	s.WaitForWitness(t)
	s.waitForGreenboot(t)
	s.WaitForScript(t, "sync is done", "test -e "+baked.SyncedPath)
	s.Cluster.create(t, ownNADsPath, handMadeNAD)
	was := s.readLayer(t)
	change := nadChange{was: was.nads, before: s.Cluster.List(t, NADsPath)}

	action(t)
	s.wantWorking(t, image)

	report := s.wantStatus(t)
	is := s.readLayer(t)
	change.is, change.after, change.moved = is.nads, s.Cluster.List(t, NADsPath), !is.sameSite(was)
	for _, dropped := range report.Dropped {
		change.kept = append(change.kept, dropped.Network)
	}
	change.shared = len(s.Cluster.List(t, nodesPath)) > 1
	if !report.Server {
		t.Log("the NADs are not compared with the image's, since a worker leaves them to the servers")
		change.was, change.is = nil, nil
	}
	for _, fault := range change.faults() {
		t.Error(fault)
	}
	s.Cluster.Delete(t, ownNADsPath)
}

// nadChange has the NADs of two images, and those of the cluster under each.
type nadChange struct {
	was, is       []baked.Object
	before, after map[string]Object
	// kept are those that status gives a reason for keeping, though the image has dropped them.
	kept []string
	// shared says that another node may write NADs too.
	shared bool
	// moved says that the device has another site, which sync writes on every NAD.
	moved bool
}

func (c nadChange) faults() (faults []string) {
	written := func(id string) bool {
		return c.before[id].Metadata.ResourceVersion != c.after[id].Metadata.ResourceVersion
	}
	for _, nad := range c.is {
		switch id := nad.ID(); {
		case c.after[id].Spec.Config != nad.Spec.Config:
			faults = append(faults, id+" in the cluster is not the image's: "+c.after[id].Spec.Config)
		case !c.shared && !c.moved && written(id) && c.before[id].Spec.Config == nad.Spec.Config &&
			slices.ContainsFunc(c.was, func(old baked.Object) bool { return reflect.DeepEqual(old, nad) }):
			faults = append(faults, id+" was written, though it is the same in both images")
		}
	}
	for _, nad := range c.was {
		id := nad.ID()
		inImage := slices.ContainsFunc(c.is, func(other baked.Object) bool { return other.ID() == id })
		_, inCluster := c.after[id]
		adopted := c.before[id].Metadata.Labels["netlayer.github.io/origin"] == "adopted"
		if !inImage && inCluster && !adopted && !slices.Contains(c.kept, id) {
			faults = append(faults, id+" has left the image, but not the cluster")
		}
	}
	if written(handMadeID) {
		faults = append(faults, handMadeID+" is in no image, and was changed or deleted")
	}
	return faults
}
