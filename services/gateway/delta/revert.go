package delta

import (
	"reflect"
	"slices"
)

// Revert returns current with the change from before to after taken back, and every other change
// kept. The paths are those of the fields that cannot go back, because they have changed again.
// The result shares parts with the arguments.
func Revert(before, after, current Document) (Document, []Path) {
	var r reversal
	result, _ := r.value(nil, before, after, current).(Document)
	return result, r.conflicts
}

type reversal struct{ conflicts []Path }

func (r *reversal) value(at Path, before, after, current any) any {
	switch {
	case reflect.DeepEqual(before, after):
		return current
	case reflect.DeepEqual(after, current):
		return before
	case current == nil:
		return r.conflict(at, current)
	}
	if sides, ok := asMaps(before, after, current); ok {
		result := Document{}
		for _, key := range keysOf(sides...) {
			if value := r.value(at.to(key), sides[0][key], sides[1][key], sides[2][key]); value != nil {
				result[key] = value
			}
		}
		return result
	}
	if sides, ok := asNamed(before, after, current); ok && sameOrder(sides[0], sides[1]) {
		return r.list(at, sides[0], sides[1], sides[2])
	}
	return r.conflict(at, current)
}

func (r *reversal) list(at Path, before, after, current named) (result []any) {
	order := slices.Clone(current.order)
	for i, name := range before.order {
		if current.items[name] == nil {
			order = slices.Insert(order, min(i, len(order)), name)
		}
	}
	for _, name := range order {
		here, was, became, is := at.to("["+name+"]"), before.items[name], after.items[name], current.items[name]
		// An item that came or went goes or comes whole, for half of one means nothing.
		if (was == nil) != (became == nil) && !reflect.DeepEqual(became, is) {
			r.conflict(here, is)
		} else {
			is = r.value(here, was, became, is)
		}
		if is != nil {
			result = append(result, is)
		}
	}
	return result
}

func (r *reversal) conflict(at Path, current any) any {
	r.conflicts = append(r.conflicts, at)
	return current
}
