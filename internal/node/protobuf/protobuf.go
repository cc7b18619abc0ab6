// Package protobuf picks a few fields out of a message, for which generated types would make the program too large.
// protowire would add a module to those that a site with its own mirror must hold to build a layer.
package protobuf

import (
	"bytes"
	"encoding/binary"
)

// fields lists the values of a field that holds strings or messages, as far as the message can be read.
// Beside such, the messages that we read have only varints.
func fields(message []byte, wanted uint64) (values [][]byte) {
	const varint, delimited = 0, 2
	for rest := bytes.NewBuffer(message); ; {
		tag, tagErr := binary.ReadUvarint(rest)
		size, sizeErr := binary.ReadUvarint(rest)
		switch kind := tag & 7; {
		case tagErr == nil && sizeErr == nil && kind == varint:
		case tagErr != nil || sizeErr != nil || kind != delimited || size > uint64(rest.Len()):
			return values
		default:
			if value := rest.Next(int(size)); tag>>3 == wanted {
				values = append(values, value)
			}
		}
	}
}

// Field is the value of one that holds a string or a message, or nil.
func Field(message []byte, wanted uint64) []byte {
	if values := fields(message, wanted); values != nil {
		return values[0]
	}
	return nil
}

// Map reads a field that maps strings to strings.
func Map(message []byte, wanted uint64) map[string]string {
	const key, value = 1, 2
	entries := map[string]string{}
	for _, entry := range fields(message, wanted) {
		entries[string(Field(entry, key))] = string(Field(entry, value))
	}
	return entries
}
