package image

import (
	"bytes"
	"context"
	"io"

	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/internal/carried"
	"github.com/netlayer/netlayer/internal/splice"
	"github.com/netlayer/netlayer/pkg/layer"
)

// isCarried reports whether the release has so much of a large group ready that the rest is quickly compressed.
func isCarried(group layer.Group) bool {
	var all, rest int64
	for _, file := range group.Files {
		if all += file.Size; readyPiece(file) == nil {
			rest += file.Size
		}
	}
	return all > smallLayer && rest <= smallLayer
}

func readyPiece(file layer.File) *splice.Piece {
	if file.Size < splice.Large {
		return nil
	}
	return carried.Find(file.SHA256)
}

// packCarried makes a layer that is sent straight from the executable. It may run beside others.
func (c *Client) packCarried(ctx context.Context, key string, group layer.Group) (blob, error) {
	members := tarEntries(ctx, group)
	parts, err := splice.Parts(members)
	if err != nil {
		return blob{}, err
	}
	open := func(context.Context) (io.ReadCloser, error) {
		readers := make([]io.Reader, len(parts))
		for i, part := range parts {
			readers[i] = bytes.NewReader(part)
		}
		return io.NopCloser(io.MultiReader(readers...)), nil
	}
	var result packed
	compressed := digest.SHA256.Digester()
	for _, part := range parts {
		compressed.Hash().Write(part)
		result.size += int64(len(part))
	}
	result.digest = compressed.Digest()
	if result.diffID, err = c.diffID(key, group, members, result); err != nil {
		return blob{}, err
	}
	return blob{Descriptor: result.descriptor(), diffID: result.diffID, open: open}, nil
}

// diffID unpacks the layer only if neither the release nor an earlier run has noted the answer.
func (c *Client) diffID(key string, group layer.Group, members []splice.Entry, result packed) (digest.Digest, error) {
	if known, ok := carried.Note[digest.Digest](carried.DiffID + group.Digest()); ok {
		return known, nil
	}
	c.cache.Lock()
	known, ok := c.cache.lookup(key)
	c.cache.Unlock()
	if ok {
		return known.diffID, nil
	}
	plain := digest.SHA256.Digester()
	if err := splice.WriteTar(plain.Hash(), members); err != nil {
		return "", err
	}
	result.diffID = plain.Digest()
	c.cache.Lock()
	defer c.cache.Unlock()
	_ = c.cache.saveRecord(key, result) // It only saves time.
	return result.diffID, nil
}
