// Package delta compares versions of an object field by field, and takes a change back. It knows no
// kinds: a list whose items all have distinct names is compared by name, and any other as a whole.
package delta

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Document is an object in the form that JSON decodes to.
type Document = map[string]any

// Path leads to a field. The name of a list's item is in brackets.
type Path []string

// String reads like "spec.containers[web].image".
func (p Path) String() string { return strings.ReplaceAll(strings.Join(p, "."), ".[", "[") }

// Overlaps reports whether two paths are the same, or one leads into the other.
func (p Path) Overlaps(other Path) bool {
	n := min(len(p), len(other))
	return slices.Equal(p[:n], other[:n])
}

func (p Path) to(step string) Path { return append(slices.Clip(p), step) }

// Field is one difference. A side that lacks the field is nil.
type Field struct {
	Path          Path
	Before, After any
}

// Between returns the fields in which two documents differ, in a steady order.
func Between(before, after Document) []Field { return between(nil, before, after) }

func between(at Path, before, after any) (fields []Field) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	if sides, ok := asMaps(before, after); ok {
		for _, key := range keysOf(sides...) {
			fields = append(fields, between(at.to(key), sides[0][key], sides[1][key])...)
		}
	} else if sides, ok := asNamed(before, after); ok && sameOrder(sides[0], sides[1]) {
		for _, name := range keysOf(sides[0].items, sides[1].items) {
			was, is := sides[0].items[name], sides[1].items[name]
			if was == nil || is == nil {
				fields = append(fields, Field{at.to("[" + name + "]"), was, is})
			} else {
				fields = append(fields, between(at.to("["+name+"]"), was, is)...)
			}
		}
	}
	if fields == nil {
		// This includes an empty map that comes or goes, which means something in a selector or an emptyDir.
		return []Field{{at, before, after}}
	}
	return fields
}

// asMaps returns the values as maps, if each is one or is absent.
func asMaps(values ...any) ([]Document, bool) {
	all := make([]Document, len(values))
	for i, value := range values {
		var ok bool
		if all[i], ok = value.(Document); !ok && value != nil {
			return nil, false
		}
	}
	return all, true
}

func keysOf(documents ...Document) (keys []string) {
	for _, document := range documents {
		keys = slices.AppendSeq(keys, maps.Keys(document))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// named is a list whose items have distinct names.
type named struct {
	order []string
	items Document
}

// asNamed returns the values as such lists, if each is one or is absent.
func asNamed(values ...any) ([]named, bool) {
	all := make([]named, len(values))
	for i, value := range values {
		list, ok := value.([]any)
		if !ok && value != nil {
			return nil, false
		}
		all[i].items = Document{}
		for _, item := range list {
			fields, _ := item.(Document)
			name, _ := fields["name"].(string)
			if name == "" || all[i].items[name] != nil {
				return nil, false
			}
			all[i].order, all[i].items[name] = append(all[i].order, name), item
		}
	}
	return all, true
}

// sameOrder reports whether the items that both lists have come in the same order.
func sameOrder(a, b named) bool {
	shared := func(of, other named) []string {
		return slices.DeleteFunc(slices.Clone(of.order), func(name string) bool { return other.items[name] == nil })
	}
	return slices.Equal(shared(a, b), shared(b, a))
}
