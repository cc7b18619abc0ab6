package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding"
	"hash"
	"io"
	"slices"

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

// diffID unpacks only the files after those that the release has hashed, and only if no earlier run has.
func (c *Client) diffID(key string, group layer.Group, members []splice.Entry, result packed) (digest.Digest, error) {
	plain, hashed := resumeHash(group, carried.Note[[]byte])
	rest := slices.Clone(members[hashed:])
	isSlow := false
	for i, e := range rest {
		if e.Ready != nil {
			// It is verified already.
			rest[i].Content, isSlow = e.Ready.Unpack, true
		}
	}
	if isSlow {
		c.cache.Lock()
		known, ok := c.cache.lookup(key)
		c.cache.Unlock()
		if ok {
			return known.diffID, nil
		}
	}
	if err := splice.WriteTar(plain, rest); err != nil {
		return "", err
	}
	if result.diffID = digest.NewDigest(digest.SHA256, plain); isSlow {
		c.cache.Lock()
		defer c.cache.Unlock()
		_ = c.cache.saveRecord(key, result) // It only saves time.
	}
	return result.diffID, nil
}

// resumable is what sha256.New returns.
type resumable interface {
	hash.Hash
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func stateName(group layer.Group, files int) string {
	return carried.HashState + layer.Group{Files: group.Files[:files]}.Digest()
}

// resumeHash returns a hash that has read as many of the group's first files as a state is known for.
func resumeHash(group layer.Group, known func(name string) ([]byte, bool)) (plain resumable, files int) {
	plain, _ = sha256.New().(resumable)
	for i, file := range slices.Backward(group.Files) {
		if file.Size < splice.Large {
			continue
		}
		if state, ok := known(stateName(group, i+1)); ok && plain.UnmarshalBinary(state) == nil {
			return plain, i + 1
		}
	}
	return plain, 0
}

// Carry hashes the groups up to each large file, so that a released netlayer need not unpack a layer that starts
// alike, only to learn its diffID. Only netlayer's own release can call it.
func Carry(ctx context.Context, w *carried.Writer, groups []layer.Group) error {
	states := map[string][]byte{}
	for _, group := range groups {
		plain, hashed := resumeHash(
			group,
			func(name string) ([]byte, bool) { return states[name], states[name] != nil },
		)
		for i := hashed; i < len(group.Files); i++ {
			file := group.Files[i]
			if err := ctx.Err(); err != nil {
				return err
			}
			// The files have just been verified, and hashing them twice would double a release's longest step.
			entry := splice.Entry{Header: header(file), Content: func(w io.Writer) error { return copyFile(w, file) }}
			if err := splice.WriteEntry(plain, entry); err != nil {
				return err
			}
			if file.Size < splice.Large {
				continue
			}
			name := stateName(group, i+1)
			states[name], _ = plain.MarshalBinary() // SHA-256's never fails
			if err := carried.AddNote(w, name, states[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyFile(w io.Writer, file layer.File) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.CopyN(w, content, file.Size)
	return err
}
