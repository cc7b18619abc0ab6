package splice

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// The standard library is the independent reader, and the writer of the tar to compare with.
func TestReadyPiecesChangeNoByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, sizes := range [][]int{{}, {0, 1, 512}, {Large}, {700, Large - 1, Large + 1, Large + Block, 0, 513}} {
		var want bytes.Buffer
		var fresh, ready []Entry
		archive := tar.NewWriter(&want)
		for i, size := range sizes {
			content := bytes.Repeat(fmt.Append(nil, random.Uint64()), size)[:size]
			header := &tar.Header{Name: fmt.Sprint(strings.Repeat("long/", 20*i), i), Size: int64(size)}
			testenv.Must(t, errors.Join(archive.WriteHeader(header), writing(content)(archive)))
			var deflated bytes.Buffer
			sum := testenv.Value(Deflate(&deflated, writing(content)))
			piece := &Piece{sum, deflated.Bytes()}
			if !bytes.Equal(testenv.Value(io.ReadAll(piece.Open())), content) {
				t.Errorf("a piece of %d bytes reads otherwise", size)
			}
			fresh = append(fresh, Entry{Header: header, Content: writing(content)})
			ready = append(ready, Entry{Header: header, Content: writing(content), Ready: piece})
		}
		testenv.Must(t, archive.Close())

		var fromFresh, fromReady, plain bytes.Buffer
		testenv.Must(t, errors.Join(Write(&fromFresh, nil, fresh), Write(&fromReady, &plain, ready)))
		if !bytes.Equal(fromFresh.Bytes(), fromReady.Bytes()) ||
			!bytes.Equal(fromFresh.Bytes(), bytes.Join(testenv.Value(Parts(ready)), nil)) {
			t.Errorf("%v: ready pieces give other bytes", sizes)
		}
		member := testenv.Value(gzip.NewReader(&fromReady))
		member.Multistream(false)
		got, err := io.ReadAll(member)
		if err != nil || fromReady.Len() > 0 || !bytes.Equal(got, want.Bytes()) || !bytes.Equal(got, plain.Bytes()) {
			t.Errorf("%v: this is not one gzip member that holds the tar: %v", sizes, err)
		}
	}
}

type fullDisk struct{ room int }

var errFull = errors.New("full")

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, errFull
	}
	return len(p), nil
}

func TestErrorsAreReturned(t *testing.T) {
	entries := []Entry{{Header: &tar.Header{Name: "file", Size: Large}, Content: writing(make([]byte, Large))}}
	var whole bytes.Buffer
	testenv.Must(t, Write(&whole, nil, entries))
	for _, room := range []int{0, 20, whole.Len() / 2, whole.Len() - 12, whole.Len() - 1} {
		if err := Write(&fullDisk{room}, nil, entries); !errors.Is(err, errFull) {
			t.Errorf("with room for %d of %d bytes, got %v", room, whole.Len(), err)
		}
	}
	entries[0].Content = func(io.Writer) error { return io.ErrUnexpectedEOF }
	if _, err := Parts(entries); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("with content that fails, got %v", err)
	}
}
