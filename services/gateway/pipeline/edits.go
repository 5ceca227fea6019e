package pipeline

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// editsOf says which strings, numbers and times differ between two objects. With their outlines, that is all
// that can bear on what an update does to managedFields. It reports false if a list differs.
func editsOf(before, after any) (edits outline, plain bool) {
	plain = edits.compare(reflect.ValueOf(before), reflect.ValueOf(after))
	return edits, plain
}

func (o *outline) compare(a, b reflect.Value) (plain bool) {
	switch t := a.Type(); {
	case t == reflect.TypeFor[[]metav1.ManagedFieldsEntry]():
	case t.Kind() == reflect.Pointer:
		return a.IsNil() || b.IsNil() || o.compare(a.Elem(), b.Elem())
	case t.Kind() == reflect.Struct && !encodesItself(t):
		for i := range a.NumField() {
			if !o.compare(a.Field(i), b.Field(i)) {
				return false
			}
		}
	case t.Kind() == reflect.Map:
		for _, key := range sortedKeys(a) {
			if other := b.MapIndex(key); other.IsValid() && !o.compare(a.MapIndex(key), other) {
				return false
			}
		}
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return reflect.DeepEqual(a.Interface(), b.Interface())
	case t.Kind() == reflect.Struct:
		*o = o.flag(encoded(a) == encoded(b))
	default:
		*o = o.flag(reflect.DeepEqual(a.Interface(), b.Interface()))
	}
	return true
}

func sortedKeys(v reflect.Value) []reflect.Value {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	return keys
}
