package codec

import "google.golang.org/protobuf/encoding/protowire"

// Labels answers a selector from an object's encoded metadata.
type Labels []byte

// LabelsOf returns those of a body.
func LabelsOf(body []byte) Labels {
	metadata, _ := splitMetadata(body[1:])
	return metadata
}

// Lookup returns the value of a label, and whether the object has it.
func (l Labels) Lookup(name string) (string, bool) {
	const fieldLabels, key, value = 11, 1, 2
	for len(l) > 0 {
		number, _, length := protowire.ConsumeField(l)
		if length < 0 || number > fieldLabels {
			break
		}
		if number == fieldLabels {
			if entry := field(l, fieldLabels); string(field(entry, key)) == name {
				return string(field(entry, value)), true
			}
		}
		l = l[length:]
	}
	return "", false
}

// Has reports whether the object has a label.
func (l Labels) Has(name string) bool {
	_, found := l.Lookup(name)
	return found
}

// Get returns the value of a label, or "".
func (l Labels) Get(name string) string {
	value, _ := l.Lookup(name)
	return value
}
