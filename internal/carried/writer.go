package carried

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"

	"github.com/netlayer/netlayer/internal/splice"
)

// Writer makes a payload. The zero value is ready.
type Writer struct {
	pieces  bytes.Buffer
	entries map[string]*entry
}

// Add compresses what write produces, unless the name is taken.
func (w *Writer) Add(name string, write func(io.Writer) error) error {
	if w.entries[name] != nil {
		return nil
	}
	from := w.pieces.Len()
	sum, err := splice.Deflate(&w.pieces, write)
	if err != nil {
		return err
	}
	if w.entries == nil {
		w.entries = map[string]*entry{}
	}
	w.entries[name] = &entry{Sum: sum, From: from, To: w.pieces.Len(), Check: checksum(w.pieces.Bytes()[from:])}
	return nil
}

// AddNote is Add for a value, as JSON.
func AddNote[T any](w *Writer, name string, value T) error {
	return w.Add(name, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

// Payload holds all that was added so far.
func (w *Writer) Payload() []byte {
	text, _ := json.Marshal(w.entries) // they are numbers
	trailer := binary.LittleEndian.AppendUint32(nil, uint32(len(text)))
	return bytes.Join([][]byte{w.pieces.Bytes(), text, binary.LittleEndian.AppendUint32(trailer, checksum(text))}, nil)
}
