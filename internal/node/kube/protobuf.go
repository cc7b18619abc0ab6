package kube

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	jsonType     = "application/json"
	protobufType = "application/vnd.kubernetes.protobuf"
	// protobufMagic starts an envelope that holds an object.
	protobufMagic = "k8s\x00"
)

// Field numbers, from the API's generated.proto files.
const (
	envelopeObject      = 2
	objectMetadata      = 1
	metadataUID         = 5
	metadataAnnotations = 12
	entryKey            = 1
	entryValue          = 2
	statusMessage       = 3
)

// ContentType is that of an answer to Forward.
func ContentType(answer []byte) string {
	if bytes.HasPrefix(answer, []byte(protobufMagic)) {
		return protobufType
	}
	return jsonType
}

// MetadataOf reads at least the UID and the annotations from an answer to Forward.
func MetadataOf(answer []byte) (Metadata, error) {
	var object Object
	if ContentType(answer) == jsonType {
		err := json.Unmarshal(answer, &object)
		return object.Metadata, err
	}
	metadata := field(unwrap(answer), objectMetadata)
	object.Metadata.UID, object.Metadata.Annotations = string(field(metadata, metadataUID)), map[string]string{}
	for _, entry := range fields(metadata, metadataAnnotations) {
		object.Metadata.Annotations[string(field(entry, entryKey))] = string(field(entry, entryValue))
	}
	return object.Metadata, nil
}

// messageOf is empty if the answer is no Status.
func messageOf(answer []byte) string {
	if ContentType(answer) == protobufType {
		return string(field(unwrap(answer), statusMessage))
	}
	var status StatusError
	_ = json.Unmarshal(answer, &status)
	return status.Message
}

func unwrap(answer []byte) []byte { return field(answer[len(protobufMagic):], envelopeObject) }

func field(message []byte, number protowire.Number) []byte {
	if values := fields(message, number); values != nil {
		return values[0]
	}
	return nil
}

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
