// Package carried holds what a release has inside its executable: the devices' binaries with their licences,
// compressed as a layer has them, and what would take long to work out from those. Any other build carries nothing.
package carried

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"github.com/netlayer/netlayer/internal/splice"
)

// A payload is the pieces, their directory as JSON, and a trailer of the directory's length and checksum.
const trailerSize = 8

// A file is carried under its SHA-256 in hex, and a note under one of these names.
const (
	// Assets is the index of a bundle.
	Assets = "assets"
	// BuildInfo, followed by a binary's SHA-256, is its debug.BuildInfo.
	BuildInfo = "buildinfo/"
	// HashState, followed by the digest of a layer's first files, is the state of a SHA-256 that has read their tar.
	HashState = "hashstate/"
)

// OffVariable makes a release work as a build from source does, unless it is empty.
const OffVariable = "NETLAYER_COMPILE"

type entry struct {
	splice.Sum
	From, To int
	// Check covers the compressed bytes, so that damage shows with nothing unpacked.
	Check uint32

	verified sync.Once
	isIntact bool
}

var (
	payload   []byte
	directory func() map[string]*entry
)

// Use makes this process carry a Writer's payload, or with nil nothing. It reads none of it yet.
func Use(data []byte) {
	payload, directory = data, sync.OnceValue(func() map[string]*entry { return readDirectory(data) })
}

// Present reports whether there is a payload, intact or not.
func Present() bool { return payload != nil && os.Getenv(OffVariable) == "" }

func readDirectory(data []byte) (entries map[string]*entry) {
	end := len(data) - trailerSize
	if end < 0 {
		return nil
	}
	start := end - int(binary.LittleEndian.Uint32(data[end:]))
	if start < 0 || checksum(data[start:end]) != binary.LittleEndian.Uint32(data[end+4:]) ||
		json.Unmarshal(data[start:end], &entries) != nil {
		return nil
	}
	for _, e := range entries {
		if e.To > start {
			return nil
		}
	}
	return entries
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// Find returns nil for what is not carried, or is damaged.
func Find(name string) *splice.Piece {
	if !Present() {
		return nil
	}
	e := directory()[name]
	if e == nil {
		return nil
	}
	deflated := payload[e.From:e.To:e.To]
	if e.verified.Do(func() { e.isIntact = checksum(deflated) == e.Check }); !e.isIntact {
		return nil
	}
	return &splice.Piece{Sum: e.Sum, Deflated: deflated}
}

// Note decodes what AddNote was given.
func Note[T any](name string) (value T, ok bool) {
	piece := Find(name)
	if piece == nil {
		return value, false
	}
	text, err := io.ReadAll(piece.Open())
	ok = err == nil && json.Unmarshal(text, &value) == nil
	return value, ok
}
