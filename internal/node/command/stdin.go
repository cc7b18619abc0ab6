package command

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// PeekStdin reads all of the input, and leaves it there for the next program in a pipe of that size.
func PeekStdin() ([]byte, error) {
	data, err := io.ReadAll(os.Stdin)
	if err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	defer writer.Close()
	if _, err := unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, len(data)+1); err != nil {
		return nil, err
	}
	_, err = writer.Write(data)
	return data, errors.Join(err, unix.Dup3(int(reader.Fd()), unix.Stdin, 0))
}
