package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
)

// Collections, across all namespaces.
const (
	NADs       = "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions"
	Namespaces = "/api/v1/namespaces"
	Nodes      = "/api/v1/nodes"
	Pods       = "/api/v1/pods"
)

// NADPath is the path of one NAD.
func NADPath(namespace, name string) string {
	return "/apis/k8s.cni.cncf.io/v1/namespaces/" + url.PathEscape(namespace) + "/network-attachment-definitions/" + url.PathEscape(name)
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
	DeletionTimestamp string          `json:"deletionTimestamp,omitempty"`
	ManagedFields     []ManagedFields `json:"managedFields,omitempty"`
}

// ID is the object's namespace/name.
func (m Metadata) ID() string { return m.Namespace + "/" + m.Name }

// ManagedFields says which client last wrote some fields, and when.
type ManagedFields struct {
	Manager string          `json:"manager"`
	Time    string          `json:"time"`
	Fields  json.RawMessage `json:"fieldsV1"`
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

// Pod is the part of a pod that decides its networks.
type Pod struct {
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		NodeName    string `json:"nodeName"`
		HostNetwork bool   `json:"hostNetwork"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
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

// NodeName returns the name of the node whose credentials the client holds.
func (c *Client) NodeName(ctx context.Context) (string, error) {
	var review struct {
		Status struct {
			UserInfo struct {
				Username string `json:"username"`
			} `json:"userInfo"`
		} `json:"status"`
	}
	question := map[string]string{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
	if err := c.Create(ctx, "/apis/authentication.k8s.io/v1/selfsubjectreviews", question, &review); err != nil {
		return "", err
	}
	name, ok := strings.CutPrefix(review.Status.UserInfo.Username, "system:node:")
	if !ok {
		return "", fmt.Errorf("%s is the kubeconfig of %s, not of a node", c.Kubeconfig, name)
	}
	return name, nil
}
