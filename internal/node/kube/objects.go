package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/device"
)

// Collections, across all namespaces.
const (
	NADs       = "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions"
	DaemonSets = "/apis/apps/v1/daemonsets"
	Namespaces = "/api/v1/namespaces"
	Nodes      = "/api/v1/nodes"
	Pods       = "/api/v1/pods"
)

// NADPath is the path of one NAD.
func NADPath(namespace, name string) string {
	return "/apis/k8s.cni.cncf.io/v1/namespaces/" + url.PathEscape(namespace) + "/network-attachment-definitions/" +
		url.PathEscape(name)
}

// PodPath is the path of one pod.
func PodPath(namespace, name string) string {
	return Namespaces + "/" + url.PathEscape(namespace) + "/pods/" + url.PathEscape(name)
}

// Metadata is what the API server keeps about any object.
type Metadata struct {
	device.Metadata
	UID               string          `json:"uid,omitempty"`
	ResourceVersion   string          `json:"resourceVersion,omitempty"`
	Created           time.Time       `json:"creationTimestamp,omitzero"`
	DeletionTimestamp string          `json:"deletionTimestamp,omitempty"`
	ManagedFields     []ManagedFields `json:"managedFields,omitempty"`
	OwnerReferences   []Owner         `json:"ownerReferences,omitempty"`
}

// Owner is the object that another was made for.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// ID is the object's namespace/name.
func (m Metadata) ID() string { return m.Namespace + "/" + m.Name }

// ManagedFields says which client last wrote some fields, and when.
type ManagedFields struct {
	Manager   string          `json:"manager"`
	Operation string          `json:"operation"`
	Time      string          `json:"time"`
	Fields    json.RawMessage `json:"fieldsV1"`
}

// Object is any object, when only its metadata matters.
type Object struct {
	Metadata Metadata `json:"metadata"`
}

// NAD is a NetworkAttachmentDefinition as the cluster has it.
type NAD struct {
	Metadata Metadata       `json:"metadata"`
	Spec     device.NADSpec `json:"spec"`
}

// NetworkKey is the annotation in which sync repeats a NAD's namespace/name. That tells it from a user's copy.
const NetworkKey = "netlayer.github.io/network"

// IsFromImage reports whether sync has applied the NAD.
func (n NAD) IsFromImage() bool { return n.Metadata.Annotations[NetworkKey] == n.Metadata.ID() }

// Pod is the part of a pod that decides its networks.
type Pod struct {
	Metadata Metadata `json:"metadata"`
	Spec     PodSpec  `json:"spec"`
	Status   struct {
		Phase          string            `json:"phase"`
		Reason         string            `json:"reason"`
		Containers     []containerStatus `json:"containerStatuses"`
		InitContainers []containerStatus `json:"initContainerStatuses"`
	} `json:"status"`
}

type containerStatus struct {
	State struct {
		Running struct {
			StartedAt time.Time `json:"startedAt"`
		} `json:"running"`
	} `json:"state"`
}

// NeedsNetwork reports whether the runtime must have called CNI for the pod, or is yet to.
func (p Pod) NeedsNetwork() bool {
	return !p.Spec.HostNetwork && p.Metadata.DeletionTimestamp == "" && !p.Finished()
}

// Finished reports whether the pod has ended for good.
func (p Pod) Finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

// RunsSince is when a container of the pod that is running last started, and zero if none runs.
func (p Pod) RunsSince() time.Time {
	var latest time.Time
	for _, container := range slices.Concat(p.Status.InitContainers, p.Status.Containers) {
		if started := container.State.Running.StartedAt; started.After(latest) {
			latest = started
		}
	}
	return latest
}

// PodSpec is the spec of a pod or of a pod template.
type PodSpec struct {
	NodeName    string `json:"nodeName"`
	HostNetwork bool   `json:"hostNetwork"`
	Containers  []struct {
		Image string `json:"image"`
	} `json:"containers"`
}

// Node is a node, and what its kubelet last reported.
type Node struct {
	Metadata Metadata `json:"metadata"`
	Status   struct {
		NodeInfo struct {
			BootID string `json:"bootID"`
		} `json:"nodeInfo"`
		Conditions []struct {
			Type     string    `json:"type"`
			Status   string    `json:"status"`
			Reported time.Time `json:"lastHeartbeatTime"`
			Message  string    `json:"message"`
			Since    time.Time `json:"lastTransitionTime"`
		} `json:"conditions"`
	} `json:"status"`
}

// List reads the collection at path a page at a time. The query may be nil.
func List[T any](ctx context.Context, c *Client, path string, query url.Values) ([]T, error) {
	var items []T
	for next := ""; ; {
		var page struct {
			Metadata struct {
				Continue string `json:"continue"`
			} `json:"metadata"`
			Items []T `json:"items"`
		}
		if err := c.Get(ctx, path+"?limit=200&continue="+url.QueryEscape(next)+"&"+query.Encode(), &page); err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if next = page.Metadata.Continue; next == "" {
			return items, nil
		}
	}
}

// ListAtOnce reads a collection of small objects in one request. The query may be nil.
func ListAtOnce[T any](ctx context.Context, c *Client, path string, query url.Values) ([]T, error) {
	var list struct {
		Items []T `json:"items"`
	}
	err := c.Get(ctx, path+"?"+query.Encode(), &list)
	return list.Items, err
}

// NodeName returns the name of the node whose credentials the client holds.
func (c *Client) NodeName(ctx context.Context) (string, error) {
	var review struct {
		Status struct {
			UserInfo struct {
				Username string `json:"username"`
			} `json:"userInfo"`
		} `json:"status"`
	}
	request := map[string]string{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
	if err := c.Create(ctx, "/apis/authentication.k8s.io/v1/selfsubjectreviews", request, &review); err != nil {
		return "", err
	}
	name, ok := strings.CutPrefix(review.Status.UserInfo.Username, "system:node:")
	if !ok {
		return "", fmt.Errorf("%s is the kubeconfig of %s, not of a node", c.Kubeconfig, name)
	}
	return name, nil
}

// Node reads a Node.
func (c *Client) Node(ctx context.Context, name string) (Node, error) {
	var node Node
	err := c.Get(ctx, Nodes+"/"+url.PathEscape(name), &node)
	return node, err
}

// AnnotateNode stores a value as JSON in an annotation of a Node. A node may do this to itself.
func (c *Client) AnnotateNode(ctx context.Context, name, key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	patch := Object{Metadata{Metadata: device.Metadata{Name: name, Annotations: map[string]string{key: string(text)}}}}
	return c.Patch(ctx, Nodes+"/"+url.PathEscape(name), patch, nil)
}

// PodsByID has all the cluster's pods, by namespace/name. It needs an admin's credentials.
func (c *Client) PodsByID(ctx context.Context) (map[string]Pod, error) {
	listed, err := List[Pod](ctx, c, Pods, nil)
	pods := map[string]Pod{}
	for _, pod := range listed {
		pods[pod.Metadata.ID()] = pod
	}
	return pods, err
}

// PodsOn lists the pods of one node, which that node may do.
func (c *Client) PodsOn(ctx context.Context, node string) ([]Pod, error) {
	return List[Pod](ctx, c, Pods, url.Values{"fieldSelector": {"spec.nodeName=" + node}})
}
