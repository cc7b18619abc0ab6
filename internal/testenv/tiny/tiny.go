// Package tiny makes executables and archives that are real but cost nothing to build.
package tiny

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// Executable is a static Linux program for amd64 or arm64 that exits with the status.
func Executable(arch string, status byte) string {
	// mov edi, status; mov eax, SYS_exit; syscall
	machine, code := elf.EM_X86_64, []byte{0xbf, status, 0, 0, 0, 0xb8, 60, 0, 0, 0, 0x0f, 0x05}
	if arch == "arm64" {
		machine, code = elf.EM_AARCH64, nil
		// mov x0, status; mov x8, SYS_exit; svc 0
		for _, instruction := range []uint32{0xd2800000 | uint32(status)<<5, 0xd2800ba8, 0xd4000001} {
			code = binary.LittleEndian.AppendUint32(code, instruction)
		}
	}
	const address, headerSize, progSize = 0x400000, 64, 56
	size := uint64(headerSize + progSize + len(code))
	headers := struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident:     [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:      uint16(elf.ET_EXEC),
			Machine:   uint16(machine),
			Version:   uint32(elf.EV_CURRENT),
			Entry:     address + headerSize + progSize,
			Phoff:     headerSize,
			Ehsize:    headerSize,
			Phentsize: progSize,
			Phnum:     1,
		},
		elf.Prog64{
			Type:   uint32(elf.PT_LOAD),
			Flags:  uint32(elf.PF_R | elf.PF_X),
			Vaddr:  address,
			Filesz: size,
			Memsz:  size,
			Align:  0x10000,
		},
	}
	program, _ := binary.Append(nil, binary.LittleEndian, headers) // its size is fixed
	return string(append(program, code...))
}

// Tar archives the files in the order of their names, and then the bare headers.
func Tar(tb testing.TB, files map[string]string, headers ...tar.Header) string {
	tb.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		testenv.Must(tb, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}))
		_, err := archive.Write([]byte(files[name]))
		testenv.Must(tb, err)
	}
	for _, header := range headers {
		testenv.Must(tb, archive.WriteHeader(&header))
		if header.Size > 0 {
			// It promises more than there is.
			return out.String()
		}
	}
	testenv.Must(tb, archive.Close())
	return out.String()
}

// Gzip compresses content.
func Gzip(tb testing.TB, content string) string {
	tb.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	_, err := zipped.Write([]byte(content))
	testenv.Must(tb, err)
	testenv.Must(tb, zipped.Close())
	return out.String()
}
