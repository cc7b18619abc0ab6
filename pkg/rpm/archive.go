package rpm

import (
	"bytes"
	"cmp"
	"context"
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

// The header's and the signature's tags that depend on the files' content. rpmpack does not export them.
const (
	tagSize          = 1009
	tagFileSizes     = 1028
	tagFileDigests   = 1035
	tagPayloadDigest = 5092

	signatureSize        = 1000
	signaturePayloadSize = 1007
)

// writeArchive writes the RPM: rpmpack's headers, then a payload that is spooled in dir. key may be nil.
func writeArchive(
	ctx context.Context, out io.Writer, dir string, meta rpmpack.RPMMetaData, files []layer.File, key *Key,
) (headerRange, error) {
	spool, err := os.CreateTemp(dir, "payload")
	if err != nil {
		return headerRange{}, err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	payload := newDigester()
	if err := writePayload(ctx, io.MultiWriter(spool, payload), files); err != nil {
		return headerRange{}, err
	}
	front, header, err := headers(meta, files, payload, key)
	if err != nil {
		return headerRange{}, fmt.Errorf("make the RPM's header: %w", err)
	}
	_, err = io.Copy(out,
		io.MultiReader(bytes.NewReader(front), bytes.NewReader(header), io.NewSectionReader(spool, 0, payload.size)))
	return headerRange{len(front), len(front) + len(header)}, err
}

// writePayload is not left to rpmpack, which holds every file in memory and names and links its entries otherwise.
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
	if err := archive.WriteHeader(&cpio.Header{
		Name: "." + file.Path, Mode: mode(file), Size: size(file), Links: 1,
	}); err != nil {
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

// headers renders all that precedes the payload: the lead with the signature, and the main header.
func headers(
	meta rpmpack.RPMMetaData, files []layer.File, payload *digester, key *Key,
) (front, header []byte, err error) {
	// The signature holds the main header's length, and rpmpack shows that header only to a signer.
	draft, err := withoutContent(meta, files, payload)
	if err != nil {
		return nil, nil, err
	}
	draft.SetPGPSigner(func(signed []byte) ([]byte, error) {
		if header == nil {
			header = bytes.Clone(signed)
		}
		return nil, nil
	})
	if err := draft.Write(io.Discard); err != nil {
		return nil, nil, err
	}

	archive, err := withoutContent(meta, files, payload)
	if err != nil {
		return nil, nil, err
	}
	archive.AddCustomSig(signatureSize, rpmpack.EntryUint32([]uint32{uint32(len(header)) + uint32(payload.size)}))
	if key != nil {
		if err := key.signHeader(archive, header, meta.BuildTime); err != nil {
			return nil, nil, err
		}
	}
	var whole bytes.Buffer
	if err := archive.Write(&whole); err != nil {
		return nil, nil, err
	}
	front, _, found := bytes.Cut(whole.Bytes(), header)
	if !found {
		return nil, nil, errors.New("rpmpack wrote another header than it signed")
	}
	return front, header, nil
}

// withoutContent is a package of empty files, whose tags describe the real files and payload.
func withoutContent(meta rpmpack.RPMMetaData, files []layer.File, payload *digester) (*rpmpack.RPM, error) {
	archive, err := rpmpack.NewRPM(meta)
	if err != nil {
		return nil, err
	}
	var (
		sizes   []uint32
		digests []string
		total   uint32
	)
	for _, file := range files {
		archive.AddFile(rpmpack.RPMFile{
			Name: file.Path, Mode: uint(mode(file)), Owner: "root", Group: "root", Body: []byte(file.Link),
		})
		sizes, digests, total = append(sizes, uint32(size(file))), append(digests, file.SHA256),
			total+uint32(size(file))
	}
	archive.AddCustomTag(tagSize, rpmpack.EntryUint32([]uint32{total}))
	archive.AddCustomTag(tagFileSizes, rpmpack.EntryUint32(sizes))
	archive.AddCustomTag(tagFileDigests, rpmpack.EntryStringSlice(digests))
	archive.AddCustomTag(tagPayloadDigest, rpmpack.EntryStringSlice([]string{payload.sum()}))
	archive.AddCustomSig(signaturePayloadSize, rpmpack.EntryUint32([]uint32{total}))
	return archive, nil
}

func mode(file layer.File) cpio.FileMode {
	kind := cpio.FileMode(cpio.TypeReg)
	if file.Mode.IsDir() {
		kind = cpio.TypeDir
	} else if file.Link != "" {
		kind = cpio.TypeSymlink
	}
	return kind | cpio.FileMode(file.Mode.Perm())
}

func size(file layer.File) int64 { return file.Size + int64(len(file.Link)) }
