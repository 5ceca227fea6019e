package differential

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// object and list are JSON. They are never changed in place, so they share their parts freely.
type (
	object = map[string]any
	list   = []any
)

// path leads into JSON, by strings through objects and by ints through lists.
type path []any

func (p path) and(step any) path { return append(slices.Clip(p), step) }

func (p path) String() string {
	var text strings.Builder
	for _, step := range p {
		if index, ok := step.(int); ok {
			fmt.Fprintf(&text, "[%d]", index)
		} else {
			fmt.Fprint(&text, ".", step)
		}
	}
	return text.String()
}

// pointer returns the path as a JSON patch writes it.
func (p path) pointer() string {
	var text strings.Builder
	for _, step := range p {
		text.WriteString("/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(fmt.Sprint(step)))
	}
	return text.String()
}

// dig returns what is at a path, or the zero value.
func dig[T any](value any, p ...any) T {
	for _, step := range p {
		fields, _ := value.(object)
		items, _ := value.(list)
		value = nil
		if name, ok := step.(string); ok {
			value = fields[name]
		} else if index, _ := step.(int); index < len(items) {
			value = items[index]
		}
	}
	typed, _ := value.(T)
	return typed
}

// edit sets one place in an object. A nil value removes it.
type edit struct {
	path  path
	value any
}

func set(value any, p ...any) edit { return edit{p, value} }

func (e edit) String() string { return fmt.Sprintf("%s=%.120s", e.path, encode(e.value)) }

func edited(o object, edits ...edit) object {
	for _, e := range edits {
		o = dig[object](e.in(o))
	}
	return o
}

func (e edit) in(parent any) any {
	if len(e.path) == 0 {
		return e.value
	}
	old := dig[any](parent, e.path[0])
	if old == nil && e.value == nil {
		return parent
	}
	child := edit{e.path[1:], e.value}.in(old)
	if index, ok := e.path[0].(int); ok {
		items := slices.Clone(dig[list](parent))
		switch {
		case index >= len(items):
			return append(items, child)
		case child == nil:
			return slices.Delete(items, index, index+1)
		}
		items[index] = child
		return items
	}
	fields, name := object{}, dig[string](e.path[0])
	maps.Copy(fields, dig[object](parent))
	if fields[name] = child; child == nil {
		delete(fields, name)
	}
	return fields
}

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
