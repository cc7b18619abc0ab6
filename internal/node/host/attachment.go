package host

import (
	"encoding/json"
	"time"

	"github.com/netlayer/netlayer/internal/device"
)

// AttachmentDir holds an Attachment for each pod sandbox that has its networks.
const AttachmentDir = device.RunDir + "/attachments"

// Attachment is the shim's record of one ADD. It lasts until DEL succeeds.
type Attachment struct {
	ContainerID string    `json:"containerID"`
	IfName      string    `json:"ifName"`
	Netns       string    `json:"netns"`
	Args        string    `json:"args,omitempty"`
	Pod         Pod       `json:"pod"`
	Created     time.Time `json:"created"`
	// Complete is false while ADD runs, and after one that failed.
	Complete bool `json:"complete"`
	// Networks are the namespace/name of each NAD that the pod got.
	Networks []string `json:"networks,omitempty"`
	// FailedDels counts the DELs that have failed so far.
	FailedDels int `json:"failedDels,omitempty"`

	// WithoutAPI says why the pod could not be read from the API, if ignoreK8sAPI let it start anyway.
	WithoutAPI string `json:"withoutAPI,omitempty"`
	// Skipped are the networks that such a pod asked for and did not get.
	Skipped []Skipped `json:"skipped,omitempty"`

	// Primary is the primary network's config as ADD saw it.
	Primary json.RawMessage `json:"primary,omitempty"`
}

// Pod names a pod.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid,omitempty"`
}

// String is the pod's namespace/name.
func (p Pod) String() string { return p.Namespace + "/" + p.Name }

// Skipped is a network that a pod went without.
type Skipped struct {
	Network string `json:"network"`
	Reason  string `json:"reason"`
}

// Key names the record in its Store.
func (a Attachment) Key() string { return AttachmentKey(a.ContainerID, a.IfName) }

// AttachmentKey names a record by the pair that identifies an attachment in CNI. Neither part may hold a colon.
func AttachmentKey(containerID, ifName string) string { return containerID + ":" + ifName }

// Attachments returns the store in dir, which on a device is AttachmentDir.
func Attachments(dir string) Store[Attachment] { return Store[Attachment]{Dir: dir} }
