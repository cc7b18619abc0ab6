package transport

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"
)

// ErrCorrupt is the error for content that does not match its digest. It is never retried.
var ErrCorrupt = errors.New("the content does not match its digest")

// Verify returns a stream that fails at its end unless it had the wanted digest.
func Verify(stream io.ReadCloser, want digest.Digest) io.ReadCloser {
	return &verified{stream, want, want.Verifier()}
}

type verified struct {
	io.ReadCloser
	want     digest.Digest
	verifier digest.Verifier
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	_, _ = v.verifier.Write(p[:n]) // Writing to a hash cannot fail.
	if err == io.EOF && !v.verifier.Verified() {
		return 0, fmt.Errorf("%s: %w", v.want, ErrCorrupt)
	}
	return n, err
}

// Watch returns a stream that ends with its context. Within a request, reading it counts as activity.
func Watch(ctx context.Context, stream io.Reader) io.Reader { return watched{ctx, stream} }

type watched struct {
	ctx context.Context
	io.Reader
}

func (w watched) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	watchdogOf(w.ctx).update(func() {})
	return w.Reader.Read(p)
}
