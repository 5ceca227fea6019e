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
	return project(metadata, rest, fieldManagedFields)
}

// MetadataOnly returns a body's object as a PartialObjectMetadata in protobuf form. It has no
// annotations either, because kubectl copies a whole Secret into one.
func MetadataOnly(body []byte) []byte {
	metadata, _ := splitMetadata(body[1:])
	return project(metadata, nil, fieldManagedFields, fieldAnnotations)
}

// NodeOfPod returns the name of the node that a pod's body is bound to. Like PodHasAddress, it is asked
// about every version of every pod while commits wait, and so decodes nothing.
func NodeOfPod(body []byte) string {
	const spec, nodeName = 2, 10
	return string(field(field(body[1:], spec), nodeName))
}

// PodHasAddress reports whether a pod's body has a podIP.
func PodHasAddress(body []byte) bool {
	const status, podIP = 3, 6
	return len(field(field(body[1:], status), podIP)) > 0
}

// field returns the content of a message's string or message of that number, or nil.
func field(message []byte, wanted protowire.Number) []byte {
	for len(message) > 0 {
		number, _, length := protowire.ConsumeField(message)
		if length < 0 {
			break
		}
		if number == wanted {
			content, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			return content
		}
		message = message[length:]
	}
	return nil
}

// splitMetadata relies on ToBody having written the message, whose fields are then in order.
func splitMetadata(message []byte) (metadata, rest []byte) {
	_, _, tag := protowire.ConsumeTag(message)
	metadata, length := protowire.ConsumeBytes(message[tag:])
	return metadata, message[tag+length:]
}

// project returns a message of metadata, less some of its fields, and rest.
func project(metadata, rest []byte, dropped ...protowire.Number) []byte {
	var room [1024]byte
	kept := room[:0]
	for len(metadata) > 0 {
		number, _, length := protowire.ConsumeField(metadata)
		if !slices.Contains(dropped, number) {
			kept = append(kept, metadata[:length]...)
		}
		metadata = metadata[length:]
	}
	message := make([]byte, 0, protowire.SizeTag(fieldMetadata)+protowire.SizeBytes(len(kept))+len(rest))
	return append(protowire.AppendBytes(protowire.AppendTag(message, fieldMetadata, protowire.BytesType), kept), rest...)
}
