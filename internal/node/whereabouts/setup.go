package whereabouts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

const clusterFilePrefix = "whereabouts-"

// IsClusterFile reports whether a file in device.ClusterDir is left to SetUp.
func IsClusterFile(name string) bool { return strings.HasPrefix(name, clusterFilePrefix) }

// SetUp makes what the cluster lacks of the CRDs, the rights and the Lease, and returns the pools' namespace.
// Servers may run it at any time, and at once.
func SetUp(ctx context.Context, admin *kube.Client, layer *host.Layer) (namespace string, err error) {
	if namespace, err = (installer{admin, layer}).install(ctx); err != nil {
		return "", fmt.Errorf("set up whereabouts: %w", err)
	}
	return namespace, nil
}

type installer struct {
	admin *kube.Client
	layer *host.Layer
}

func (i installer) install(ctx context.Context) (string, error) {
	if err := errors.Join(i.ensureCRD(ctx, "pools"), i.ensureCRD(ctx, "reservations")); err != nil {
		return "", err
	}
	namespace, err := i.claimNamespace(ctx)
	if err != nil {
		return "", err
	}
	var home kube.Object
	err = i.admin.Get(ctx, kube.Namespaces+"/"+namespace, &home)
	if kube.IsNotFound(err) || home.Metadata.DeletionTimestamp != "" {
		return "", fmt.Errorf("namespace %s was deleted, and with it the record of the addresses that pods hold; "+
			"end those pods, and then run kubectl create namespace %[1]s", namespace)
	} else if err != nil {
		return "", err
	}
	if err := restoreLease(ctx, i.admin, namespace); err != nil {
		return "", err
	}
	// The last one shows nodes the grant, and so ends their use of an earlier install.
	for _, name := range []string{"role", "rolebinding", "grant", "grantbinding"} {
		object, err := i.read(name, namespace)
		if err == nil {
			err = i.admin.Apply(ctx, object.path, object.fields, nil)
		}
		if err != nil {
			return "", fmt.Errorf("apply %s: %w", path.Base(object.file), err)
		}
	}
	return namespace, nil
}

// claimNamespace keeps to the grant's. Of servers that find none, the first to create it decides for all.
func (i installer) claimNamespace(ctx context.Context) (string, error) {
	namespace, err := Namespace(ctx, i.admin)
	if !errors.Is(err, ErrNotGranted) {
		return namespace, err
	}
	if namespace, err = findNamespace(ctx, i.admin); err != nil {
		return "", err
	}
	grant, err := i.read("grant", namespace)
	if err != nil {
		return "", err
	}
	if err := i.admin.Create(ctx, path.Dir(grant.path), grant.fields, nil); kube.Code(err) != http.StatusConflict {
		return namespace, err
	}
	// With no namespace in it, someone has edited the grant or applied its file by hand.
	if first, err := Namespace(ctx, i.admin); !errors.Is(err, ErrNotGranted) {
		return first, err
	}
	return namespace, nil
}

// clusterObject is one of the layer's files, as the cluster gets it.
type clusterObject struct {
	file, path string
	fields     map[string]json.RawMessage
}

func (i installer) read(name, namespace string) (clusterObject, error) {
	object := clusterObject{file: path.Join(device.ClusterDir, clusterFilePrefix+name+".json")}
	text, err := os.ReadFile(i.layer.Path(object.file))
	if err != nil {
		return object, err
	}
	var head device.Object
	if err := errors.Join(json.Unmarshal(text, &head), json.Unmarshal(text, &object.fields)); err != nil {
		return object, err
	}
	scope := ""
	switch head.Kind {
	case "Role", "RoleBinding":
		scope = "namespaces/" + namespace
	case "ClusterRole":
		head.Metadata.Annotations = map[string]string{NamespaceKey: namespace}
	}
	object.path = path.Join("/apis", head.APIVersion, scope, strings.ToLower(head.Kind)+"s", head.Metadata.Name)
	object.fields["metadata"], err = json.Marshal(head.Metadata)
	return object, err
}

// restoreLease makes the Lease if there is none. whereabouts would POST it, which no rule can limit to one name.
func restoreLease(ctx context.Context, client *kube.Client, namespace string) error {
	err := client.Get(ctx, LeasePath(namespace), nil)
	if kube.IsNotFound(err) {
		err = client.Put(ctx, LeasePath(namespace), json.RawMessage(
			`{"metadata":{"name":"whereabouts","labels":{"netlayer.github.io/origin":"image"}}}`), nil)
		// Another was quicker. A PUT with no resourceVersion is invalid once there is a Lease.
		if code := kube.Code(err); code == http.StatusConflict || code == http.StatusUnprocessableEntity {
			return nil
		}
	}
	return err
}
