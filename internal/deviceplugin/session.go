package deviceplugin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
)

const (
	kubeletSocket = platform.DevicePluginDir + "/kubelet.sock"
	// registerTimeout is over the 10 s in which the kubelet tries to call back.
	registerTimeout = 30 * time.Second
	notAskedYet     = "the kubelet has not asked for the VFs yet"
)

var (
	errNoKubelet = errors.New("no kubelet listens on " + kubeletSocket)
	errHungUp    = errors.New("the kubelet has hung up")
)

// session is one resource's registration with one run of the kubelet. It does not use plugins_registry,
// which the kubelet looks at only once a second, and after it has begun to admit pods.
type session struct {
	api.UnimplementedDevicePluginServer
	root, resource, socket string
	server                 *grpc.Server
	opened                 time.Time
	wake                   chan<- struct{}

	mu    sync.Mutex
	offer offer
	// changed is closed and replaced with each new offer.
	changed chan struct{}
	// watches counts the open calls of ListAndWatch, and asked says that there has been one.
	watches int
	asked   bool
}

// socketName is a hash, as a resource's name may have 317 bytes and a socket's path 107.
func socketName(resource string) string {
	return fmt.Sprintf("netlayer-%.8x.sock", sha256.Sum256([]byte(resource)))
}

// openSession makes its socket only once the kubelet listens, which is after the kubelet has deleted all sockets.
func openSession(ctx context.Context, root, resource string, first offer, wake chan<- struct{}) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	kubelet, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(root, kubeletSocket))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, errNoKubelet
	} else if err != nil {
		return nil, err
	}
	defer kubelet.Close()

	s := &session{
		root: root, resource: resource, socket: filepath.Join(root, platform.DevicePluginDir, socketName(resource)),
		opened: time.Now(), wake: wake, offer: first, changed: make(chan struct{}),
	}
	if err := s.serve(); err != nil {
		return nil, err
	}
	if err := s.register(ctx, kubelet); err != nil {
		s.close()
		return nil, fmt.Errorf("the registration failed: %s", status.Convert(err).Message())
	}
	return s, nil
}

func (s *session) serve() error {
	// A killed plugin leaves its socket.
	if err := os.Remove(s.socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.socket})
	if err != nil {
		return err
	}
	// Serve may close it after a later session has taken the name.
	listener.SetUnlinkOnClose(false)
	s.server = grpc.NewServer()
	api.RegisterDevicePluginServer(s.server, s)
	go s.server.Serve(listener) //nolint:errcheck // It fails only once closed, or the registration then does.
	return nil
}

func (s *session) register(ctx context.Context, kubelet net.Conn) error {
	client, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return kubelet, nil }))
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = api.NewRegistrationClient(client).Register(ctx, &api.RegisterRequest{
		Version: api.Version, Endpoint: filepath.Base(s.socket), ResourceName: s.resource, Options: options(),
	})
	return err
}

func (s *session) close() {
	s.server.Stop()
	_ = os.Remove(s.socket) // The kubelet has deleted it, or does at its next start.
}

// isOver reports whether the kubelet has hung up, has started again, or has never come for the VFs.
func (s *session) isOver() bool {
	_, err := os.Lstat(s.socket)
	s.mu.Lock()
	defer s.mu.Unlock()
	return err != nil || s.watches == 0 && (s.asked || time.Since(s.opened) > registerTimeout)
}

func (s *session) update(latest offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The kubelet writes its checkpoint to disk for each list that it is sent.
	if !slices.Equal(s.offer, latest) {
		close(s.changed)
		s.offer, s.changed = latest, make(chan struct{})
	}
}

func (s *session) current() (offer, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offer, s.changed
}

func (s *session) registration() device.Registration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.asked {
		return device.Registration{Problem: notAskedYet}
	}
	r := device.Registration{Taken: true, VFs: len(s.offer)}
	for _, v := range s.offer {
		if v.healthy {
			r.Healthy++
		}
	}
	return r
}

func (s *session) countWatch(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches, s.asked = s.watches+change, true
	notify(s.wake)
}

func options() *api.DevicePluginOptions { return &api.DevicePluginOptions{PreStartRequired: true} }

func (*session) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return options(), nil
}

func (s *session) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	s.countWatch(1)
	defer s.countWatch(-1)
	for {
		offer, changed := s.current()
		if err := stream.Send(&api.ListAndWatchResponse{Devices: offer.devices()}); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (s *session) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	offer, _ := s.current()
	response := &api.AllocateResponse{}
	for _, container := range request.ContainerRequests {
		allocated, err := offer.allocate(s.resource, container.DevicesIds)
		if err != nil {
			return nil, err
		}
		response.ContainerResponses = append(response.ContainerResponses, allocated)
	}
	return response, nil
}

func (s *session) PreStartContainer(
	_ context.Context, request *api.PreStartContainerRequest,
) (*api.PreStartContainerResponse, error) {
	offer, _ := s.current()
	due, err := offer.allocate(s.resource, request.DevicesIds)
	if err == nil {
		err = checkRemembered(filepath.Join(s.root, checkpointPath), s.resource, request.DevicesIds, due)
	}
	return &api.PreStartContainerResponse{}, err
}
