package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// manifests is the body of one apply: several files as one stream of documents.
type manifests struct {
	body bytes.Buffer
	// starts lets the user find the line that the gateway complains of, which counts through the stream.
	starts []string
}

func readManifests(paths []string, stdin io.Reader) (*manifests, error) {
	m := &manifests{}
	for _, path := range paths {
		files, err := manifestFiles(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			var content []byte
			if file == "-" {
				content, err = io.ReadAll(stdin)
			} else {
				content, err = os.ReadFile(file)
			}
			if err != nil {
				return nil, err
			}
			// A byte-order mark speaks only for its own file, so it is acted on before they are joined.
			text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), bytes.TrimPrefix(content, []byte("\ufeff")))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			m.add(file, text)
		}
	}
	return m, nil
}

func (m *manifests) add(name string, content []byte) {
	if m.body.Len() > 0 {
		m.body.WriteString("\n---\n")
	}
	m.starts = append(m.starts, fmt.Sprintf("%s from line %d", name, bytes.Count(m.body.Bytes(), []byte("\n"))+1))
	m.body.Write(content)
}

// manifestFiles returns path itself, or the manifests directly in it if it is a directory.
func manifestFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no .yaml, .yml or .json file", path)
	}
	return files, nil
}
