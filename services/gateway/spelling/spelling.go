// Package spelling finds the name that somebody meant.
package spelling

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longest bounds the work: no name or key in the API is longer.
const longest = 317

// Nearest returns the candidate that is most like a name, or "" if none is like enough. One is like
// enough if few edits turn it into the name, or if either is a good part of the other.
func Nearest(name string, candidates []string) (nearest string) {
	if len(name) > longest {
		return ""
	}
	least, folded := 0, strings.ToLower(name)
	for _, candidate := range candidates {
		other := strings.ToLower(candidate)
		distance, shorter := levenshtein.ComputeDistance(folded, other), min(len(folded), len(other))
		contained := shorter >= 3 && (strings.Contains(folded, other) || strings.Contains(other, folded))
		near := distance < shorter && distance <= max(2, shorter/3)
		if candidate == name || !near && !contained {
			continue
		}
		if nearest == "" || distance < least || distance == least && candidate < nearest {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

// Hint returns an ending for a message that a name is unknown, such as `; did you mean "web"?`, or "".
func Hint(name string, candidates []string) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}
