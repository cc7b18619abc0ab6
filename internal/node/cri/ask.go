package cri

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"time"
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
	// Field 2, info, is a map, whose entries have a key and a value.
	for _, entry := range fields(frame[min(len(header), len(frame)):], 2) {
		if key, value := fields(entry, 1), fields(entry, 2); len(key) == 1 && len(value) == 1 &&
			string(key[0]) == "cniconfig" {
			var loaded Loaded
			return &loaded, json.Unmarshal(value[0], &loaded)
		}
	}
	return nil, errors.New("containerd does not report its CNI config")
}

// fields returns the strings or messages of that number in a protocol buffer, as far as it can be read.
func fields(message []byte, number uint64) (values [][]byte) {
	const varint, delimited = 0, 2
	for rest := bytes.NewBuffer(message); ; {
		tag, tagErr := binary.ReadUvarint(rest)
		size, sizeErr := binary.ReadUvarint(rest)
		switch kind := tag & 7; {
		case tagErr == nil && sizeErr == nil && kind == varint:
		case tagErr != nil || sizeErr != nil || kind != delimited || size > uint64(rest.Len()):
			return values
		case tag>>3 == number:
			values = append(values, rest.Next(int(size)))
		default:
			rest.Next(int(size))
		}
	}
}
