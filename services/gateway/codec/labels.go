package codec

import "google.golang.org/protobuf/encoding/protowire"

// Labels answers a selector from an object's body. A pointer becomes an interface at no cost.
type Labels struct{ body *[]byte }

// LabelsOf returns those of a body.
func LabelsOf(body *[]byte) Labels { return Labels{body} }

// Lookup returns the value of a label, and whether the object has it.
func (l Labels) Lookup(name string) (string, bool) {
	const fieldLabels, key, value = 11, 1, 2
	for rest, _ := splitMetadata((*l.body)[1:]); len(rest) > 0; {
		number, _, length := protowire.ConsumeField(rest)
		if length < 0 || number > fieldLabels {
			break
		}
		if number == fieldLabels {
			if entry := field(rest, fieldLabels); string(field(entry, key)) == name {
				return string(field(entry, value)), true
			}
		}
		rest = rest[length:]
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
