package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

const (
	// MaxDepth is how deeply a document may nest.
	MaxDepth = 200
	// How much aliases may add to a document, and to a file.
	maxAliasGrowth = 3 << 20
	maxFileGrowth  = 32 << 20
	// maxRepeated is how many of a document's repeated keys are reported.
	maxRepeated = 100
)

// LineError is something wrong at a line of a file.
type LineError struct {
	Line    int
	Message string
}

func (f *LineError) Error() string { return fmt.Sprintf("line %d: %s", f.Line, f.Message) }

// ToJSON converts a body that is one YAML or JSON document. It also returns the repeated keys.
func ToJSON(body []byte) (data []byte, repeated []error, err error) {
	text, err := normalize(body)
	if err != nil {
		return nil, nil, err
	}
	chunks := slices.DeleteFunc(split(text), chunk.isBlank)
	if len(chunks) == 0 {
		return nil, nil, errors.New("the body is empty")
	}
	if len(chunks) > 1 {
		return nil, nil, &LineError{chunks[1].line, "a second document starts here, and this path takes one; POST /apply takes any number"}
	}
	if data, repeated, err = chunks[0].toJSON(new(int)); err != nil {
		return nil, nil, fmt.Errorf("document 1, %w", err)
	}
	return data, repeated, nil
}

// toJSON adds to growth what the aliases do.
func (c chunk) toJSON(growth *int) (data []byte, repeated []error, err error) {
	if looksLikeJSON(c.text) && json.Valid(c.text) {
		return c.text, nil, c.checkJSONDepth()
	}
	// The tree is parsed only to be measured and searched. The conversion is the one that kubectl
	// uses, so that a file means the same by either way in.
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(c.text, &root); err != nil {
		return nil, nil, c.explain(err)
	}
	s := survey{firstLine: c.line}
	if err := s.walk(&root, 0); err != nil {
		return nil, nil, err
	}
	if *growth += s.growth; *growth > maxFileGrowth {
		return nil, nil, &LineError{c.line, fmt.Sprintf("the aliases make the file grow by more than %d MiB", maxFileGrowth>>20)}
	}
	if data, err = yaml.YAMLToJSON(c.text); err != nil {
		return nil, nil, c.explain(err)
	}
	return data, s.repeated, nil
}

func (c chunk) checkJSONDepth() error {
	depth, line, quoted := 0, c.line, false
	for i := 0; i < len(c.text); i++ {
		switch b := c.text[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case quoted:
		case b == '\n':
			line++
		case b == '}' || b == ']':
			depth--
		case b == '{' || b == '[':
			if depth++; depth > MaxDepth {
				return tooDeep(line)
			}
		}
	}
	return nil
}

func tooDeep(line int) error {
	return &LineError{line, fmt.Sprintf("the document nests more than %d levels deep", MaxDepth)}
}

// survey walks a document as if its aliases were written out, and stops at the limits.
type survey struct {
	firstLine int
	growth    int
	repeated  []error
	aliased   int
}

func (s *survey) walk(node *yamlv3.Node, depth int) error {
	line := s.firstLine + node.Line - 1
	if depth > MaxDepth {
		return tooDeep(line)
	}
	// A node costs about this much more than its text once it has been decoded.
	const nodeBytes = 16
	if s.aliased > 0 {
		s.growth += len(node.Value) + nodeBytes
	}
	if s.growth > maxAliasGrowth {
		return &LineError{line, fmt.Sprintf("the aliases make the document grow by more than %d MiB", maxAliasGrowth>>20)}
	}
	if node.Kind == yamlv3.AliasNode {
		s.aliased++
		defer func() { s.aliased-- }()
		return s.walk(node.Alias, depth+1)
	}
	if node.Kind == yamlv3.MappingNode && s.aliased == 0 {
		if err := s.checkKeys(node); err != nil {
			return err
		}
	}
	for _, child := range node.Content {
		if err := s.walk(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) checkKeys(mapping *yamlv3.Node) error {
	seen := make(map[string]bool, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		line := s.firstLine + key.Line - 1
		// {{ .Values.name }} is, to YAML, a mapping whose key is a mapping.
		if key.Kind == yamlv3.MappingNode {
			return &LineError{line, templateAdvice}
		}
		if seen[key.Value] && key.Value != "<<" && len(s.repeated) < maxRepeated {
			s.repeated = append(s.repeated, &LineError{line, fmt.Sprintf("key %q already set in map", key.Value)})
		}
		seen[key.Value] = true
	}
	return nil
}

const templateAdvice = "this is a template that has not been rendered; render it first, for example with `helm template`, or quote the {{ }}"

var yamlError = regexp.MustCompile(`(?s)^(?:.*?yaml: )?(?:line (\d+): )?(.*)$`)

// explain turns a parser's complaint into a LineError, with the likely cause where the text shows it.
func (c chunk) explain(err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	named, _ := strconv.Atoi(parts[1])
	named = max(named, 1)

	// The parser names the line where the broken block began, or the one before the fault.
	number := 0
	for line := range bytes.Lines(c.text) {
		number++
		content := bytes.TrimLeft(line, " \t")
		switch indent := line[:len(line)-len(content)]; {
		case number <= named+1 && number >= named-1 && (bytes.Contains(line, []byte(":\u00a0")) || bytes.HasPrefix(content, []byte("\u00a0"))):
			return &LineError{c.line + number - 1, "the line has a no-break space, as text copied from a web page may; type a plain one"}
		case bytes.HasPrefix(content, []byte("//")) && looksLikeJSON(c.text), bytes.HasPrefix(line, []byte("//")):
			return &LineError{c.line + number - 1, "JSON has no comments, and those of YAML begin with #"}
		case number < named || len(bytes.TrimSpace(content)) == 0 || content[0] == '#':
		case number <= named+1 && bytes.ContainsRune(indent, '\t') && !looksLikeJSON(c.text):
			return &LineError{c.line + number - 1, "the line is indented with a tab; YAML allows only spaces"}
		case bytes.HasPrefix(line, []byte("```")):
			return &LineError{c.line + number - 1, "this is Markdown's fence around a block of code; take it away"}
		case bytes.HasPrefix(content, []byte("{{")), number <= named+1 && bytes.Contains(content, []byte(": {{")):
			return &LineError{c.line + number - 1, templateAdvice}
		}
	}
	return &LineError{c.line + named - 1, strings.TrimSpace(parts[2])}
}
