// Package check collects the faults of an API object, each under the path of its field.
package check

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Field is a place in an object. The faults reported at it, or below it, join one list.
type Field struct {
	path   *field.Path
	faults *field.ErrorList
}

// Object calls validate with the root of an object, and returns each reported fault once.
func Object(validate func(root Field)) field.ErrorList {
	var faults, distinct field.ErrorList
	validate(Field{faults: &faults})
	seen := map[string]bool{}
	for _, fault := range faults {
		if text := fault.Error(); !seen[text] {
			seen[text] = true
			distinct = append(distinct, fault)
		}
	}
	return distinct
}

// Child returns a field of this one.
func (f Field) Child(name string, more ...string) Field {
	return Field{f.path.Child(name, more...), f.faults}
}

// Index returns an item of this list.
func (f Field) Index(i int) Field { return Field{f.path.Index(i), f.faults} }

// Key returns an entry of this map.
func (f Field) Key(key string) Field { return Field{f.path.Key(key), f.faults} }

// Root returns the whole object.
func (f Field) Root() Field { return Field{faults: f.faults} }

// Path returns the field's path, for validators from libraries.
func (f Field) Path() *field.Path { return f.path }

// Add records faults that already have their paths.
func (f Field) Add(faults ...*field.Error) { *f.faults = append(*f.faults, faults...) }

// Passes runs validate and reports whether it found no fault.
func (f Field) Passes(validate func()) bool {
	before := len(*f.faults)
	validate()
	return len(*f.faults) == before
}

// Required reports that the field is missing.
func (f Field) Required(detail string) { f.Add(field.Required(f.path, detail)) }

// Invalid reports that the field's value is wrong.
func (f Field) Invalid(value any, detail string) { f.Add(field.Invalid(f.path, value, detail)) }

// Forbidden reports that the field may not be set, or changed, here.
func (f Field) Forbidden(detail string) { f.Add(field.Forbidden(f.path, detail)) }

// Duplicate reports that an earlier item has the same value.
func (f Field) Duplicate(value any) { f.Add(field.Duplicate(f.path, value)) }

// NotFound reports that the field names something that does not exist.
func (f Field) NotFound(value any) { f.Add(field.NotFound(f.path, value)) }

// TooLong reports that the field has more than limit bytes.
func (f Field) TooLong(limit int) { f.Add(field.TooLong(f.path, "", limit)) }

// TooMany reports that the field has more than limit items.
func (f Field) TooMany(count, limit int) { f.Add(field.TooMany(f.path, count, limit)) }
