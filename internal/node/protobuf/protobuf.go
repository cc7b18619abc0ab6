// Package protobuf picks a few fields out of a message, for which generated types would make the program too large.
package protobuf

import "google.golang.org/protobuf/encoding/protowire"

// fields lists the values of a field that holds strings or messages, as far as the message can be read.
func fields(message []byte, wanted protowire.Number) (values [][]byte) {
	for {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return values
		}
		if number == wanted && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			values = append(values, value)
		}
		message = message[size:]
	}
}

// Field is the value of one that holds a string or a message, or nil.
func Field(message []byte, wanted protowire.Number) []byte {
	if values := fields(message, wanted); values != nil {
		return values[0]
	}
	return nil
}

// Map reads a field that maps strings to strings.
func Map(message []byte, wanted protowire.Number) map[string]string {
	const key, value = 1, 2
	entries := map[string]string{}
	for _, entry := range fields(message, wanted) {
		entries[string(Field(entry, key))] = string(Field(entry, value))
	}
	return entries
}
