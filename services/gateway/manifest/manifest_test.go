package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var samples = map[string][]string{
	"kind: A\n---\nkind: B\n":                          {"A 1:1", "B 2:3"},
	"# only\n---\n---\n\nkind: A\n...\n":               {"A 1:5"},
	"--- {kind: A}\n":                                  {"A 1:1"},
	"%YAML 1.1\n---\nkind: A\n":                        {"A 1:3"},
	"kind: A\ntext: |\n  ---\n  kind: B\n":             {"A 1:1"},
	"{\"kind\":\"A\"}\n{\n\t\"kind\":\"B\"}":           {"A 1:1", "B 2:3"},
	"[{\"kind\":\"A\"},\n{\"kind\":\"B\"}]":            {"A 1:1", "B 1:2"},
	"kind: List\nitems:\n- kind: A\n- a: 1\n  kind: B": {"A 1:3", "B 1:5"},
	"\ufeffkind: A\r\n---\r\n\ufeffkind: B":            {"A 1:1", "B 2:3"},
	"k\x00i\x00n\x00d\x00:\x00 \x00A\x00":              {"A 1:1"},
	"null\n---\nkind: List\nitems: []":                 nil,
}

func TestEachObjectKnowsItsDocumentAndLine(t *testing.T) {
	for file, want := range samples {
		documents, err := Read([]byte(file))
		var got []string
		for _, d := range documents {
			got = append(got, fmt.Sprintf("%s %d:%d", d.Object.GetKind(), d.Number, d.Line("kind")))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q (%v), want %q", file, got, err, want)
		}
	}
}

func TestFaultsSayWhere(t *testing.T) {
	for file, want := range map[string]string{
		"a: 1\n---\nb: 1\nc: *nowhere\n":                    "document 2, line",
		"a: 1\nb: \xff\n":                                   "line 2 is not UTF-8",
		"```yaml\na: 1\n```\n":                              "line 1: this is Markdown's fence",
		"a:\u00a01\nb: 1\n":                                 "line 1: the line has a no-break space",
		"// note\n{\n\"a\": 1\n}\n":                         "line 1: JSON has no comments",
		"a: &a [*a]\n":                                      "document 1",
		"a: 1\n{{- if .Values.b }}\nb: 1\n{{- end }}\n":     "line 2: this is a template",
		strings.Repeat("[", 300) + strings.Repeat("]", 300): "more than 200 levels",
		strings.Repeat("[", 1<<20):                          "document 1",
	} {
		if _, err := Read([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", file, err, want)
		}
	}
}

// FuzzRead holds that no file makes the reader panic or name a line that is not there, and that
// Windows line ends change nothing.
func FuzzRead(f *testing.F) {
	for file := range samples {
		f.Add([]byte(file))
	}
	f.Add([]byte("a: &a {b: [1, 2]}\nc: {<<: *a}\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if data, _, err := ToJSON(file); err == nil && !json.Valid(data) {
			t.Fatalf("as one document it became %q", data)
		}
		documents, err := Read(file)
		if err != nil {
			return
		}
		for _, d := range documents {
			data, _ := json.Marshal(d.Object.Object)
			d.Mistyped(json.Unmarshal(data, new(struct{ A struct{ B []string } })))
			if line := d.Line("a.b[0]"); line < 1 || line > len(file)+1 {
				t.Fatalf("a field is at line %d", line)
			}
		}
		if bytes.ContainsAny(file, "\r\x00\xfe\xff") {
			return
		}
		again, err := Read(bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")))
		if err != nil || !slices.EqualFunc(documents, again, func(a, b Document) bool { return fmt.Sprint(a.Object) == fmt.Sprint(b.Object) }) {
			t.Fatalf("with CRLF: %v (%v), and without: %v", again, err, documents)
		}
	})
}
