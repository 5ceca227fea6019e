package pipeline

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// outline is all of a new object that can bear on its managedFields: which fields are set, the keys of
// its maps, and everything in its lists, whose items may be known by their values. The pods of a
// ReplicaSet have one outline, and so have nearly all Events.
type outline []byte

func outlineOf(manager string, objects ...any) [sha256.Size]byte {
	o := make(outline, 0, 1024).text(manager)
	for _, object := range objects {
		o = o.value(reflect.ValueOf(object), false)
	}
	return sha256.Sum256(o)
}

func (o outline) flag(set bool) outline {
	if set {
		return append(o, 1)
	}
	return append(o, 0)
}

func (o outline) number(n uint64) outline { return binary.AppendUvarint(o, n) }

func (o outline) text(s string) outline { return append(o.number(uint64(len(s))), s...) }

func (o outline) value(v reflect.Value, listed bool) outline {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if o = o.flag(!v.IsNil()); v.IsNil() {
			return o
		}
		return o.value(v.Elem(), listed)
	case reflect.Struct:
		return o.fields(v, listed)
	case reflect.Map:
		o = o.flag(!v.IsNil()).number(uint64(v.Len()))
		for _, key := range sortedKeys(v) {
			o = o.text(key.String()).value(v.MapIndex(key), listed)
		}
		return o
	case reflect.Slice:
		if o = o.flag(!v.IsNil()); !listed && v.Type().Elem().Kind() == reflect.Uint8 {
			return o.flag(v.Len() > 0)
		}
		o = o.number(uint64(v.Len()))
		for i := range v.Len() {
			o = o.value(v.Index(i), true)
		}
		return o
	default:
		return o.scalar(v, listed)
	}
}

func (o outline) scalar(v reflect.Value, listed bool) outline {
	switch {
	case listed && v.Kind() == reflect.String:
		return o.text(v.String())
	case listed && v.CanInt():
		return o.number(uint64(v.Int()))
	case listed && v.CanUint():
		return o.number(v.Uint())
	}
	return o.flag(!v.IsZero())
}

func (o outline) fields(v reflect.Value, listed bool) outline {
	if !encodesItself(v.Type()) {
		for _, field := range v.Fields() {
			o = o.value(field, listed)
		}
		return o
	}
	switch value := v.Interface().(type) {
	case metav1.Time:
		return o.flag(!value.IsZero())
	case metav1.MicroTime:
		return o.flag(!value.IsZero())
	default:
		return o.text(encoded(v))
	}
}

// encoded returns the JSON of a value that encodes itself.
func encoded(v reflect.Value) string {
	// A copy, because a quantity keeps its text when it is asked for it.
	own := reflect.New(v.Type())
	own.Elem().Set(v)
	marshaler, _ := reflect.TypeAssert[json.Marshaler](own)
	text, _ := marshaler.MarshalJSON() // What cannot be encoded is refused later.
	return string(text)
}

var marshalers sync.Map

func encodesItself(t reflect.Type) bool {
	known, ok := marshalers.Load(t)
	if !ok {
		known = reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
		marshalers.Store(t, known)
	}
	return known == true
}
