package rpm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/cavaliergopher/cpio"
	"github.com/google/rpmpack"
	"github.com/klauspost/compress/zstd"

	"github.com/netlayer/netlayer/pkg/layer"
)

// The file type bits of an RPM's modes.
const (
	modeRegular = 0o100000
	modeDir     = 0o040000
	modeLink    = 0o120000
)

// The header's and the signature's tags that depend on the files' content.
const (
	tagSize          = 1009
	tagFileSizes     = 1028
	tagFileDigests   = 1035
	tagPayloadDigest = 5092

	signatureSize        = 1000
	signaturePayloadSize = 1007
)

// writeArchive writes the RPM. rpmpack would hold every file and the payload in
// memory, so it makes only the headers, and the payload goes through a file in dir.
func writeArchive(ctx context.Context, out io.Writer, dir string, meta rpmpack.RPMMetaData, files []layer.File) error {
	spool, err := os.CreateTemp(dir, "payload")
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	payload := newDigester()
	if err := writePayload(ctx, io.MultiWriter(spool, payload), files); err != nil {
		return err
	}

	// The signature holds the header's length, which only a first rendering tells.
	_, headerLength, err := headers(meta, files, payload, 0)
	if err != nil {
		return err
	}
	front, _, err := headers(meta, files, payload, headerLength)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, io.MultiReader(bytes.NewReader(front), io.NewSectionReader(spool, 0, payload.size)))
	return err
}

func writePayload(ctx context.Context, out io.Writer, files []layer.File) error {
	compressed, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedDefault))
	if err != nil {
		return err
	}
	archive := cpio.NewWriter(compressed)
	for _, file := range files {
		if err := cmp.Or(ctx.Err(), writeEntry(archive, file)); err != nil {
			compressed.Close()
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func writeEntry(archive *cpio.Writer, file layer.File) error {
	if err := archive.WriteHeader(&cpio.Header{Name: "." + file.Path, Mode: cpio.FileMode(mode(file)), Size: size(file), Links: 1}); err != nil {
		return err
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	// A link's content is its target.
	_, err = io.CopyN(archive, io.MultiReader(strings.NewReader(file.Link), content), size(file))
	return err
}

// headers renders all that precedes the payload, and returns the length of the main header too.
func headers(meta rpmpack.RPMMetaData, files []layer.File, payload *digester, headerLength int) ([]byte, int, error) {
	archive, err := rpmpack.NewRPM(meta)
	if err != nil {
		return nil, 0, err
	}
	var (
		sizes   []uint32
		digests []string
		total   uint32
	)
	for _, file := range files {
		archive.AddFile(rpmpack.RPMFile{Name: file.Path, Mode: mode(file), Owner: "root", Group: "root", Body: []byte(file.Link)})
		sizes, digests, total = append(sizes, uint32(size(file))), append(digests, file.SHA256), total+uint32(size(file))
	}
	archive.AddCustomTag(tagSize, rpmpack.EntryUint32([]uint32{total}))
	archive.AddCustomTag(tagFileSizes, rpmpack.EntryUint32(sizes))
	archive.AddCustomTag(tagFileDigests, rpmpack.EntryStringSlice(digests))
	archive.AddCustomTag(tagPayloadDigest, rpmpack.EntryStringSlice([]string{payload.sum()}))
	archive.AddCustomSig(signatureSize, rpmpack.EntryUint32([]uint32{uint32(headerLength) + uint32(payload.size)}))
	archive.AddCustomSig(signaturePayloadSize, rpmpack.EntryUint32([]uint32{total}))
	var whole bytes.Buffer
	if err := archive.Write(&whole); err != nil {
		return nil, 0, fmt.Errorf("make the RPM's header: %w", err)
	}

	const leadLength, alignment = 96, 8
	signatureEnd := leadLength + sectionLength(whole.Bytes()[leadLength:])
	start := (signatureEnd + alignment - 1) / alignment * alignment
	length := sectionLength(whole.Bytes()[start:])
	return whole.Bytes()[:start+length], length, nil
}

// sectionLength reads how long a header is: 16 bytes that end in the number of
// entries and the length of their data, then 16 for each entry, then the data.
func sectionLength(section []byte) int {
	return 16 + 16*int(binary.BigEndian.Uint32(section[8:])) + int(binary.BigEndian.Uint32(section[12:]))
}

func mode(file layer.File) uint {
	kind := uint(modeRegular)
	if file.Mode.IsDir() {
		kind = modeDir
	} else if file.Link != "" {
		kind = modeLink
	}
	return kind | uint(file.Mode.Perm())
}

func size(file layer.File) int64 { return file.Size + int64(len(file.Link)) }
