package codec

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers that are the same in every Kubernetes object.
const (
	fieldMetadata      = 1
	fieldAnnotations   = 12
	fieldManagedFields = 17
)

// WithoutManagedFields returns a body's object in protobuf form, less its managedFields. It cuts
// them from the bytes, which costs far less than decoding them.
func WithoutManagedFields(body []byte) []byte {
	metadata, rest := splitMetadata(body[1:])
	return append(wrapMetadata(without(metadata, fieldManagedFields)), rest...)
}

// MetadataOnly returns a body's object as a PartialObjectMetadata in protobuf form. It has no
// annotations either, because kubectl copies a whole Secret into one.
func MetadataOnly(body []byte) []byte {
	metadata, _ := splitMetadata(body[1:])
	return wrapMetadata(without(metadata, fieldManagedFields, fieldAnnotations))
}

// splitMetadata relies on ToBody having written the message, whose fields are then in order.
func splitMetadata(message []byte) (metadata, rest []byte) {
	_, _, tag := protowire.ConsumeTag(message)
	metadata, length := protowire.ConsumeBytes(message[tag:])
	return metadata, message[tag+length:]
}

func wrapMetadata(metadata []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, fieldMetadata, protowire.BytesType), metadata)
}

func without(message []byte, numbers ...protowire.Number) []byte {
	var kept []byte
	for len(message) > 0 {
		number, _, length := protowire.ConsumeField(message)
		if !slices.Contains(numbers, number) {
			kept = append(kept, message[:length]...)
		}
		message = message[length:]
	}
	return kept
}
