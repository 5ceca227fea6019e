package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// fileKey returns the value of a fileKeyRef.
func (s Sources) fileKey(ref *corev1.FileKeySelector) (value string, set bool, err error) {
	optional := ptr.Deref(ref.Optional, false)
	text, err := s.ReadFile(ref.VolumeName, ref.Path)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	if err == nil {
		value, set, err = lookUp(string(text), ref.Key)
	}
	if err != nil {
		return "", false, fmt.Errorf("couldn't parse env file %q in volume %q: %w", ref.Path, ref.VolumeName, err)
	}
	if !set && !optional {
		err = fmt.Errorf("environment variable key %q not found in file %q", ref.Key, ref.Path)
	}
	return value, set, err
}

// lookUp finds the first KEY='value' in a file. A value may span lines, and # begins a comment.
// An error quotes nothing, because the file may hold secrets.
func lookUp(text, key string) (value string, set bool, err error) {
	for rest := strings.TrimSpace(text); rest != ""; rest = strings.TrimSpace(rest) {
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		name, quoted, opened := strings.Cut(rest, "='")
		value, after, closed := strings.Cut(quoted, "'")
		tail, following, _ := strings.Cut(after, "\n")
		tail = strings.TrimSpace(tail)
		if !opened || !closed || name == "" || strings.ContainsAny(name, "= \t\n") || tail != "" && tail[0] != '#' {
			line := 1 + strings.Count(text[:strings.LastIndex(text, rest)], "\n")
			return "", false, fmt.Errorf("line %d is not of the form KEY='value'", line)
		}
		if name == key {
			return value, true, nil
		}
		rest = following
	}
	return "", false, nil
}
