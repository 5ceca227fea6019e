// Package manifest reads files of YAML or JSON documents as people save them, and says where
// they are broken.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// chunk is the text of one document, and the line of the file that it starts on.
type chunk struct {
	text []byte
	line int
}

// normalize returns a file as UTF-8 with plain line ends and no byte-order marks.
func normalize(file []byte) ([]byte, error) {
	var decoder transform.Transformer = transform.Nop
	// UTF-16 without a mark shows in its first character, which is ASCII.
	if len(file) >= 2 && file[0] != 0 && file[1] == 0 {
		decoder = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	} else if len(file) >= 2 && file[0] == 0 && file[1] != 0 {
		decoder = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	// BOMOverride would mend bad UTF-8 in silence, so a UTF-8 mark is taken off here.
	text, _, err := transform.Bytes(unicode.BOMOverride(decoder), bytes.TrimPrefix(file, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("the file is not UTF-8 or UTF-16 text: %w", err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	// Files that were joined with cat keep their marks.
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", number)
		}
	}
	return text, nil
}

// split cuts a file at its document markers, and a run of JSON values into one chunk each.
func split(text []byte) []chunk {
	var chunks []chunk
	start, startLine, offset, number := 0, 1, 0, 0
	for line := range bytes.Lines(text) {
		if number++; isMarker(line) {
			chunks = append(chunks, splitJSON(chunk{text[start:offset], startLine})...)
			// What follows the marker on its line belongs to the next document.
			start, startLine = offset+len("---"), number
		}
		offset += len(line)
	}
	return append(chunks, splitJSON(chunk{text[start:], startLine})...)
}

func isMarker(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return false
	}
	return len(line) == 3 || line[3] == ' ' || line[3] == '\t' || line[3] == '\n'
}

func looksLikeJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// splitJSON cuts off the JSON values that a chunk starts with. Whatever is left stays one chunk,
// for the YAML parser to accept or to find the fault in.
func splitJSON(whole chunk) []chunk {
	if !looksLikeJSON(whole.text) {
		return []chunk{whole}
	}
	var chunks []chunk
	decoder := json.NewDecoder(bytes.NewReader(whole.text))
	for start, line := int64(0), whole.line; ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return chunks
		} else if err != nil || len(chunks) > MaxObjects {
			return append(chunks, chunk{whole.text[start:], line})
		}
		text := whole.text[start:decoder.InputOffset()]
		chunks = append(chunks, chunk{text, line})
		start, line = decoder.InputOffset(), line+bytes.Count(text, []byte("\n"))
	}
}

// isBlank reports whether a chunk has nothing but comments and directives.
func (c chunk) isBlank() bool {
	for line := range bytes.Lines(c.text) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' && !bytes.HasPrefix(line, []byte("%YAML")) {
			return false
		}
	}
	return true
}
