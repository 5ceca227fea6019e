package delta

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"
)

func document(t *testing.T, text string) (d Document) {
	t.Helper()
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &d); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestBetweenNamesTheFieldsThatDiffer(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"a: 1", "a: 1", "[]"},
		{"a: {b: 1, c: 1}", "a: {b: 2, d: 1}", "[a.b a.c a.d]"},
		{"", "a: {}", "[a]"},
		{"l: [1, 2]", "l: [1, 3]", "[l]"},
		{"l: [{name: p, v: 1}, {name: q}]", "l: [{name: p, v: 2}, {name: r, v: 1}]", "[l[p].v l[q] l[r]]"},
		{"l: [{name: p}, {name: q}]", "l: [{name: q}, {name: p}]", "[l]"},
		{"l: [{name: p}, {name: p}]", "l: [{name: p}]", "[l]"},
	} {
		var got []Path
		for _, field := range Between(document(t, c.before), document(t, c.after)) {
			got = append(got, field.Path)
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("from {%s} to {%s}: got %v, want %s", c.before, c.after, got, c.want)
		}
	}
}

func TestRevertKeepsLaterChangesOrNamesThem(t *testing.T) {
	for name, c := range map[string]struct{ before, after, current, want, conflicts string }{
		"another field":        {"a: 1, b: 1", "a: 2, b: 1", "a: 2, b: 3", "a: 1, b: 3", "[]"},
		"the same field":       {"a: 1", "a: 2", "a: 3", "a: 3", "[a]"},
		"already put back":     {"a: 1", "a: 2", "a: 1", "a: 1", "[a]"},
		"a map that has grown": {"", "m: {a: 1}", "m: {a: 1, b: 1}", "m: {b: 1}", "[]"},
		"a map that is gone":   {"m: {a: 1, b: 1}", "m: {b: 1}", "", "", "[m]"},
		"an item that went": {
			"l: [{name: p}, {name: q}]", "l: [{name: q}]", "l: [{name: q}, {name: r}]", "l: [{name: p}, {name: q}, {name: r}]", "[]",
		},
		"an item that came and was edited": {"l: []", "l: [{name: p}]", "l: [{name: p, v: 1}]", "l: [{name: p, v: 1}]", "[l[p]]"},
		"an item that was edited and went": {"l: [{name: p, v: 1}]", "l: [{name: p, v: 2}]", "l: [{name: q}]", "l: [{name: q}]", "[l[p]]"},
		"a list with no names":             {"l: [1]", "l: [2]", "l: [2, 3]", "l: [2, 3]", "[l]"},
	} {
		got, conflicts := Revert(document(t, c.before), document(t, c.after), document(t, c.current))
		if !reflect.DeepEqual(got, document(t, c.want)) || fmt.Sprint(conflicts) != c.conflicts {
			t.Errorf("%s: got %v with conflicts %v, want {%s} with %s", name, got, conflicts, c.want, c.conflicts)
		}
	}
}

// Each leaf is changed by the first edit, the second, both or neither, and the result follows from that.
func TestRevertAgreesWithAModelOfLeaves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	shape := func(v [6]int) Document {
		return Document{"a": v[0], "m": Document{"b": v[1], "n": Document{"c": v[2]}}, "l": []any{
			Document{"name": "p", "d": v[3], "e": v[4]}, Document{"name": "q", "d": v[5]},
		}}
	}
	for range 500 {
		var before, after, current, want [6]int
		conflicts := 0
		for i := range before {
			after[i] = random.IntN(2)
			if current[i] = after[i]; random.IntN(4) == 0 {
				current[i], want[i], conflicts = 2, 2, conflicts+after[i]
			}
		}
		if got, named := Revert(shape(before), shape(after), shape(current)); !reflect.DeepEqual(got, shape(want)) || len(named) != conflicts {
			t.Fatalf("after %v and then %v: got %v with conflicts %v", after, current, got, named)
		}
	}
}
