package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"
)

const (
	// MaxObjects is how many a file may hold.
	MaxObjects = 10_000
	// maxMarks bounds the values in a file, each of which costs far more to hold than to send.
	maxMarks = 2_000_000
)

// ErrTooLarge is a file that is past one of those limits.
var ErrTooLarge = errors.New("split the file")

var errTooMany = fmt.Errorf("a file may hold %d objects, and this one has more; %w", MaxObjects, ErrTooLarge)

// Document is one object of a file.
type Document struct {
	// Number counts the file's documents that are not blank, from 1. The items of a list share it.
	Number int
	Object *unstructured.Unstructured
	// Repeated are the keys that the document has twice. Of a list's items, the first has them.
	Repeated []error

	source chunk
	// tree parses the source when a line is first asked for, once for all the items of a list.
	tree func() *yamlv3.Node
	// within is the path to the object, if it is an item of a list.
	within []string
}

// Read returns the objects of a file, with lists replaced by their items.
func Read(file []byte) ([]Document, error) {
	text, err := normalize(file)
	if err != nil {
		return nil, err
	}
	marks := 0
	for _, mark := range []string{"\n", ",", "{", "[", "- ", "? "} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > maxMarks {
		return nil, fmt.Errorf("a file may have %d lines, commas and brackets in all, and this one has %d; %w", maxMarks, marks, ErrTooLarge)
	}
	sources := slices.DeleteFunc(split(text), chunk.isBlank)
	if len(sources) > MaxObjects {
		return nil, errTooMany
	}
	var r reader
	for i, source := range sources {
		if err := r.read(Document{Number: i + 1, source: source, tree: sync.OnceValue(source.parse)}); err != nil {
			return nil, fmt.Errorf("document %d, %w", i+1, err)
		}
	}
	return r.documents, nil
}

// reader collects the objects of one file.
type reader struct {
	documents []Document
	growth    int
}

func (r *reader) read(d Document) error {
	data, repeated, err := d.source.toJSON(&r.growth)
	if err != nil {
		return err
	}
	var value any
	repeatedInJSON, err := strictjson.UnmarshalStrict(data, &value)
	if err != nil {
		return &LineError{d.Line(""), err.Error()}
	}
	first := len(r.documents)
	if err = r.expand(d, value); len(r.documents) > first {
		r.documents[first].Repeated = slices.Concat(repeated, repeatedInJSON)
	}
	return err
}

func (r *reader) expand(d Document, value any) error {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		for i, item := range value {
			inner := d
			inner.within = append(slices.Clone(d.within), strconv.Itoa(i))
			if err := r.expand(inner, item); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		d.Object = &unstructured.Unstructured{Object: value}
		if items, ok := value["items"]; ok && strings.HasSuffix(d.Object.GetKind(), "List") {
			d.within = append(slices.Clone(d.within), "items")
			return r.expand(d, items)
		}
		if r.documents = append(r.documents, d); len(r.documents) > MaxObjects {
			return errTooMany
		}
		return nil
	}
	return &LineError{d.Line(""), "this is not an object with an apiVersion and a kind; with curl, send a file with --data-binary @FILE"}
}

// parse returns nil for text that is not YAML.
func (c chunk) parse() *yamlv3.Node {
	var root yamlv3.Node
	if yamlv3.Unmarshal(c.text, &root) != nil || len(root.Content) == 0 {
		return nil
	}
	return root.Content[0]
}

// Place says where a field, or with "" the object, is in the file: "document 2, line 14".
func (d Document) Place(field string) string {
	return fmt.Sprintf("document %d, line %d", d.Number, d.Line(field))
}

// Line returns the line of a field such as "spec.containers[0].image" or, if the document does
// not have that field, of the nearest one around it.
func (d Document) Line(field string) int {
	node := d.tree()
	if node == nil {
		return d.source.line
	}
	line := node.Line
	for _, step := range slices.Concat(d.within, pathStep.FindAllString(field, -1)) {
		name, value := child(node, strings.Trim(step, "[]"))
		if value == nil {
			break
		}
		line, node = name.Line, value
	}
	return d.source.line + line - 1
}

var pathStep = regexp.MustCompile(`\[[^]]*]|[^.[]+`)

// child returns the node that names a member of a mapping or a sequence, and the member.
func child(node *yamlv3.Node, step string) (name, value *yamlv3.Node) {
	if i, err := strconv.Atoi(step); err == nil && node.Kind == yamlv3.SequenceNode && i >= 0 && i < len(node.Content) {
		return node.Content[i], node.Content[i]
	}
	for i := 0; node.Kind == yamlv3.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == step {
			return node.Content[i], node.Content[i+1]
		}
	}
	return nil, nil
}

// Locate adds the line to a JSON syntax error in data, and returns any other error as it is.
func Locate(data []byte, err error) error {
	if isSyntax, offset := strictjson.SyntaxErrorOffset(err); isSyntax {
		return &LineError{1 + strings.Count(string(data[:min(offset, int64(len(data)))]), "\n"), err.Error()}
	}
	return err
}
