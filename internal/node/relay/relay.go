// Package relay stands between Multus and the Kubernetes API for one ADD. It passes
// requests on while the API answers, and then answers them from the pod's annotations
// and the image's NADs. So an unpatched Multus applies its own rules either way, and
// the shim knows the very NADs that Multus gets.
package relay

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/upstream"
)

// ErrNotSynced means that the API is up, and a NAD that the image lacks cannot be trusted yet.
var ErrNotSynced = errors.New("the cluster does not hold this image's networks yet")

// Options describe the ADD.
type Options struct {
	API *kube.Client
	// WithTimeout runs requests to the API, and decides how long they may take.
	WithTimeout func(ctx context.Context, requests func(context.Context) error) error
	Pod         host.Pod
	// Annotations are those that the runtime passed, or nil.
	Annotations map[string]string
	Baked       []device.Object
	// Synced says that the cluster's NADs are no older than the baked ones.
	Synced bool
	// RequireAPI makes an outage an error. The relay then only hides how slow the API is, and
	// shows what Multus gets.
	RequireAPI bool
}

// Relay holds all that Multus will read, fetched ahead since Multus allows a request only 250 ms.
type Relay struct {
	options Options

	mutex sync.Mutex
	// outage says why the API is no longer asked.
	outage string
	pod    []byte
	// writing is set once Multus tries to write the status. A later read follows a conflict, and must be fresh.
	writing bool
	// annotations are the pod's, from the API if it answered.
	annotations map[string]string
	// nads are by their paths, as are the API's refusals to give one.
	nads     map[string]json.RawMessage
	refusals map[string]error
	// plan is nil if the API gave all that the pod needs.
	plan *plan
}

// New reads the pod and its NADs. Without RequireAPI, it fails only if the API is up and that is its answer.
// Even then, the relay tells the pod's Annotations.
func New(ctx context.Context, options Options) (*Relay, error) {
	r := &Relay{
		options: options, annotations: options.Annotations,
		nads: map[string]json.RawMessage{}, refusals: map[string]error{},
	}
	err := options.WithTimeout(ctx, func(ctx context.Context) error {
		pod, err := r.fetchPod(ctx)
		if err != nil {
			return err
		}
		r.annotations = pod.Annotations
		return r.fetchNADs(ctx)
	})
	if err == nil || options.RequireAPI || !isOutage(err) {
		return r, err
	}
	r.outage, r.plan = err.Error(), newPlan(options.Pod, r.annotations, options.Baked)
	for _, object := range options.Baked {
		if err := r.addBaked(object); err != nil {
			return r, err
		}
	}
	return r, nil
}

// Annotations are the pod's. They are nil if neither the API nor the runtime has told them.
func (r *Relay) Annotations() map[string]string { return r.annotations }

// NADAnnotations are those of the NAD that Multus gets for a selection.
func (r *Relay) NADAnnotations(selection cni.Selection) map[string]string {
	var nad device.Object
	_ = json.Unmarshal(r.nads[kube.NADPath(selection.Namespace, selection.Name)], &nad) // It may be missing.
	return nad.Metadata.Annotations
}

func (r *Relay) fetchPod(ctx context.Context) (pod kube.Metadata, err error) {
	if r.pod, err = r.options.API.Forward(ctx, http.MethodGet, r.podPath(), "", nil); err == nil {
		pod, err = kube.MetadataOf(r.pod)
	}
	return pod, err
}

// fetchNADs leaves a wrong annotation, or a NAD that is missing or refused, for Multus to report.
func (r *Relay) fetchNADs(ctx context.Context) error {
	for _, selection := range cni.Requested(r.annotations, r.options.Pod.Namespace) {
		if !r.options.Synced {
			object, ok := findNAD(r.options.Baked, selection.ID())
			if !ok {
				return ErrNotSynced
			}
			if err := r.addBaked(object); err != nil {
				return err
			}
			continue
		}
		var nad json.RawMessage
		path := kube.NADPath(selection.Namespace, selection.Name)
		switch err := r.options.API.Get(ctx, path, &nad); {
		case err == nil:
			r.nads[path] = nad
		case kube.Code(err) == 0, isOutage(err) && !r.options.RequireAPI:
			return err
		case !kube.IsNotFound(err):
			r.refusals[path] = err
		}
	}
	return nil
}

func (r *Relay) addBaked(object device.Object) (err error) {
	if object.Kind == device.KindNAD {
		r.nads[kube.NADPath(object.Metadata.Namespace, object.Metadata.Name)], err = json.Marshal(object)
	}
	return err
}

func (r *Relay) podPath() string { return kube.PodPath(r.options.Pod.Namespace, r.options.Pod.Name) }

// isOutage tells a failure to get an answer from an answer that is no.
func isOutage(err error) bool {
	switch code := kube.Code(err); code {
	case 0:
		return !errors.Is(err, ErrNotSynced)
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusForbidden:
		return !upstream.IsNotOnNode(err.Error())
	default:
		return code >= http.StatusInternalServerError
	}
}

// Skip leaves out the networks with that name in their config, or every one if the name
// is empty. It reports whether another try makes sense, which it never does with the API up.
func (r *Relay) Skip(configName, reason string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.plan != nil && r.plan.skip(configName, reason)
}

// Outcome says why the API could not be used, if so, and what the pod went without.
func (r *Relay) Outcome() (outage string, skipped []host.Skipped) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.plan != nil {
		skipped = r.plan.skipped
	}
	return r.outage, skipped
}
