package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"
)

// Document is one object of a file.
type Document struct {
	// Number counts the file's documents that are not blank, from 1. The items of a list share it.
	Number int
	Object *unstructured.Unstructured
	// Repeated are the keys that the document has twice.
	Repeated []error

	source chunk
	// within is the path to the object, if it is an item of a list.
	within []string
}

// Read returns the objects of a file, with lists replaced by their items.
func Read(file []byte) ([]Document, error) {
	text, err := normalize(file)
	if err != nil {
		return nil, err
	}
	var documents []Document
	for i, source := range slices.DeleteFunc(split(text), chunk.isBlank) {
		whole := Document{Number: i + 1, source: source}
		found, err := whole.read()
		if err != nil {
			return nil, fmt.Errorf("document %d, %w", whole.Number, err)
		}
		documents = append(documents, found...)
	}
	return documents, nil
}

func (d Document) read() ([]Document, error) {
	data, repeated, err := d.source.toJSON()
	if err != nil {
		return nil, err
	}
	var value any
	repeatedInJSON, err := strictjson.UnmarshalStrict(data, &value)
	if err != nil {
		return nil, &Fault{d.Line(""), err.Error()}
	}
	d.Repeated = slices.Concat(repeated, repeatedInJSON)
	return d.expand(value)
}

func (d Document) expand(value any) ([]Document, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []any:
		var documents []Document
		for i, item := range value {
			inner := d
			inner.within = append(slices.Clone(d.within), strconv.Itoa(i))
			found, err := inner.expand(item)
			if err != nil {
				return nil, err
			}
			documents = append(documents, found...)
		}
		return documents, nil
	case map[string]any:
		d.Object = &unstructured.Unstructured{Object: value}
		if items, ok := value["items"]; ok && strings.HasSuffix(d.Object.GetKind(), "List") {
			d.within = append(slices.Clone(d.within), "items")
			return d.expand(items)
		}
		return []Document{d}, nil
	}
	return nil, &Fault{d.Line(""), "this is not an object with an apiVersion and a kind; with curl, send a file with --data-binary @FILE"}
}

// Place says where a field, or with "" the object, is in the file: "document 2, line 14".
func (d Document) Place(field string) string {
	return fmt.Sprintf("document %d, line %d", d.Number, d.Line(field))
}

// Line returns the line of a field such as "spec.containers[0].image" or, if the document does
// not have that field, of the nearest one around it.
func (d Document) Line(field string) int {
	var root yamlv3.Node
	if yamlv3.Unmarshal(d.source.text, &root) != nil || len(root.Content) == 0 {
		return d.source.line
	}
	node := root.Content[0]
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
		return &Fault{1 + strings.Count(string(data[:min(offset, int64(len(data)))]), "\n"), err.Error()}
	}
	return err
}
