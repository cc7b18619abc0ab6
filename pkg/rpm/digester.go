package rpm

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// digester hashes and counts what is written to it.
type digester struct {
	hash hash.Hash
	size int64
}

func newDigester() *digester { return &digester{hash: sha256.New()} }

func (d *digester) Write(data []byte) (int, error) {
	d.size += int64(len(data))
	return d.hash.Write(data)
}

func (d *digester) sum() string { return hex.EncodeToString(d.hash.Sum(nil)) }
