package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// jsonTypes has, for the decoder's name of each type, what people call it.
var jsonTypes = map[string]string{
	"string": "a string", "number": "a number", "bool": "true or false", "array": "a list", "object": "a mapping",
}

// Mistyped finds the value behind an error from decoding the document into its Go type, and says
// how to mend it. field is "" if the error is of another sort.
func (d Document) Mistyped(err error) (field, advice string) {
	var mismatch *json.UnmarshalTypeError
	if !errors.As(err, &mismatch) {
		return "", ""
	}
	found, _, _ := strings.Cut(mismatch.Value, " ")
	wanted := jsonType(mismatch.Type)
	advice = fmt.Sprintf("must be %s, and is %s", jsonTypes[wanted], jsonTypes[found])
	switch {
	case wanted == found:
		advice = fmt.Sprintf("must be a whole number that fits in %s, and is the %s", mismatch.Type.Kind(), mismatch.Value)
	case wanted == "string" && found == "bool":
		advice = "must be a string; put it in quotes, because YAML reads yes, no, on and off as true and false"
	case wanted == "string" && found == "number":
		advice += "; put it in quotes"
	case found == "string" && (wanted == "number" || wanted == "bool"):
		advice += "; if it is in quotes, take them away"
	}
	path := findValue(d.Object.Object, strings.Split(mismatch.Field, "."), found)
	return cmp.Or(strings.TrimPrefix(path, "."), mismatch.Field), advice
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "bool"
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return "string"
		}
		return "array"
	case reflect.Map, reflect.Struct:
		return "object"
	default:
		return "number"
	}
}

// findValue returns the full path of the first value of a JSON type at the decoder's path, which
// leaves out list indexes and map keys, and has the Go names of inlined structs among its steps.
func findValue(value any, steps []string, found string) string {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if len(steps) == 0 && is(item, found) {
				return fmt.Sprintf("[%d]", i)
			}
			if rest := findValue(item, steps, found); rest != "" {
				return fmt.Sprintf("[%d]%s", i, rest)
			}
		}
	case map[string]any:
		if len(steps) == 0 {
			for _, key := range slices.Sorted(maps.Keys(value)) {
				if is(value[key], found) {
					return "[" + key + "]"
				}
			}
			return ""
		}
		member, ok := value[steps[0]]
		switch {
		case !ok && len(steps) > 1:
			return findValue(value, steps[1:], found)
		case len(steps) == 1 && is(member, found):
			return "." + steps[0]
		}
		if rest := findValue(member, steps[1:], found); rest != "" {
			return "." + steps[0] + rest
		}
	}
	return ""
}

func is(value any, name string) bool { return value != nil && jsonType(reflect.TypeOf(value)) == name }
