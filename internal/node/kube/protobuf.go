package kube

import (
	"bytes"
	"encoding/json"

	"github.com/netlayer/netlayer/internal/node/protobuf"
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
	metadata := protobuf.Field(unwrap(answer), objectMetadata)
	object.Metadata.UID = string(protobuf.Field(metadata, metadataUID))
	object.Metadata.Annotations = protobuf.Map(metadata, metadataAnnotations)
	return object.Metadata, nil
}

// messageOf is empty if the answer is no Status.
func messageOf(answer []byte) string {
	if ContentType(answer) == protobufType {
		return string(protobuf.Field(unwrap(answer), statusMessage))
	}
	var status StatusError
	_ = json.Unmarshal(answer, &status)
	return status.Message
}

func unwrap(answer []byte) []byte { return protobuf.Field(answer[len(protobufMagic):], envelopeObject) }
