// Package splice writes a tar.gz in which each large file is compressed on its own, so that one compressed earlier can
// be copied in, with the same result. That is one gzip member, since some readers stop after the first.
package splice

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"io"
)

// Large is the size from which a file is a piece of its own.
const Large = 1 << 20

const tarBlock = 512

// Entry is a member of an archive.
type Entry struct {
	Header *tar.Header
	// Content must write exactly the header's Size, or fail.
	Content func(io.Writer) error
	// Ready, if set, is the piece of a large file's content.
	Ready *Piece
}

// WriteTar writes the archive uncompressed.
func WriteTar(w io.Writer, entries []Entry) error {
	for _, r := range runs(entries) {
		if err := r.write(w); err != nil {
			return err
		}
	}
	return nil
}

// WriteEntry writes one member of that.
func WriteEntry(w io.Writer, e Entry) error { return run{steps: e.steps()}.write(w) }

// Write writes the archive compressed. If plain is not nil, it gets what WriteTar would write.
func Write(w, plain io.Writer, entries []Entry) error {
	return join(w, plain, entries, func(ready []byte) error {
		_, err := w.Write(ready)
		return err
	})
}

// Parts is Write into memory, with no copy of the pieces that are ready.
func Parts(entries []Entry) (parts [][]byte, err error) {
	var fresh bytes.Buffer
	err = join(&fresh, nil, entries, func(ready []byte) error {
		parts, fresh = append(parts, fresh.Bytes(), ready), bytes.Buffer{}
		return nil
	})
	return append(parts, fresh.Bytes()), err
}

func join(w, plain io.Writer, entries []Entry, copyIn func(ready []byte) error) error {
	if _, err := io.WriteString(w, gzipHeader); err != nil {
		return err
	}
	var total Sum
	for _, r := range runs(entries) {
		sum, err := r.deflate(w, plain, copyIn)
		if err != nil {
			return err
		}
		total.add(sum)
	}
	end := binary.LittleEndian.AppendUint32([]byte(finalBlock), total.CRC)
	_, err := w.Write(binary.LittleEndian.AppendUint32(end, uint32(total.Size)))
	return err
}

// run is the bytes of one piece: a large file's content, or all that lies between two.
type run struct {
	steps []func(io.Writer) error
	ready *Piece
}

func runs(entries []Entry) (all []run) {
	var between run
	for _, e := range entries {
		steps := e.steps()
		if e.Header.Size < Large {
			between.steps = append(between.steps, steps...)
			continue
		}
		between.steps = append(between.steps, steps[0])
		all, between = append(all, between, run{steps[1:2], e.Ready}), run{steps: steps[2:]}
	}
	between.steps = append(between.steps, zeros(2*tarBlock))
	return append(all, between)
}

// steps write the header, and then any content and its padding.
func (e Entry) steps() []func(io.Writer) error {
	// One tar.Writer for all would insist on seeing the content.
	steps := []func(io.Writer) error{func(w io.Writer) error { return tar.NewWriter(w).WriteHeader(e.Header) }}
	if e.Header.Size == 0 {
		return steps
	}
	return append(steps, e.Content, zeros(-e.Header.Size&(tarBlock-1)))
}

var padding [2 * tarBlock]byte

func zeros(n int64) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(padding[:n])
		return err
	}
}

func (r run) write(w io.Writer) error {
	for _, step := range r.steps {
		if err := step(w); err != nil {
			return err
		}
	}
	return nil
}

func (r run) deflate(w, plain io.Writer, copyIn func(ready []byte) error) (Sum, error) {
	if r.ready == nil {
		return Deflate(w, func(w io.Writer) error {
			if plain != nil {
				w = io.MultiWriter(w, plain)
			}
			return r.write(w)
		})
	}
	if plain != nil {
		if err := r.write(plain); err != nil {
			return Sum{}, err
		}
	}
	return r.ready.Sum, copyIn(r.ready.Deflated)
}
