package cri

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/netlayer/netlayer/internal/node/protobuf"
)

const askTimeout = 10 * time.Second

// Loaded is the CNI setup of a running containerd.
type Loaded struct {
	PluginConfDir    string
	PluginDirs       []string
	PluginMaxConfNum int
	Networks         []LoadedNetwork
}

// LoadedNetwork is a config that containerd attaches each pod to.
type LoadedNetwork struct{ Config struct{ Name string } }

// Has reports whether a network of that name is loaded.
func (l *Loaded) Has(name string) bool {
	return slices.ContainsFunc(l.Networks, func(n LoadedNetwork) bool { return n.Config.Name == name })
}

// AskContainerd makes the call of crictl info, since each version merges templates and imports in its own way.
// It is written out, as a gRPC library would add half to the program's size.
func AskContainerd(ctx context.Context, socket string) (*Loaded, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	transport := &http.Transport{
		Protocols: &http.Protocols{},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", socket)
		},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()

	// A frame is a flag, a length and a message, which here sets field 1, verbose.
	const header, verbose = "\x00\x00\x00\x00\x02", "\x08\x01"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost,
		"http://localhost/runtime.v1.RuntimeService/Status", bytes.NewBufferString(header+verbose))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	frame, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	const info = 2
	config, reported := protobuf.Map(frame[min(len(header), len(frame)):], info)["cniconfig"]
	if !reported {
		return nil, errors.New("containerd does not report its CNI config")
	}
	var loaded Loaded
	return &loaded, json.Unmarshal([]byte(config), &loaded)
}
