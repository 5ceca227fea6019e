package history

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/internal/terminal"
)

// Undoing is the answer of /undo.
type Undoing struct {
	// Revision is the undoing's own last change, and 0 after a dry run.
	Revision int64 `json:"revision"`
	// Undone is the transaction that was taken back.
	Undone   int64    `json:"undone"`
	Objects  []Undone `json:"objects"`
	Warnings []string `json:"warnings,omitempty"`
}

// Undone is what happened to one object.
type Undone struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	// Action is reverted, deleted, restored or absent.
	Action string `json:"action"`
	// Fields are those that were reverted.
	Fields []string `json:"fields,omitempty"`
}

// fieldsShown is how many of an object's fields the text names.
const fieldsShown = 4

// Text returns a line for each object, as an apply does.
func (u Undoing) Text() string {
	var text strings.Builder
	for _, object := range u.Objects {
		kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
		line := strings.ToLower(kind.String()) + "/" + object.Name + " " + object.Action
		if more := len(object.Fields) - fieldsShown; more > 0 {
			line += fmt.Sprintf(": %s and %d more", strings.Join(object.Fields[:fieldsShown], ", "), more)
		} else if len(object.Fields) > 0 {
			line += ": " + strings.Join(object.Fields, ", ")
		}
		text.WriteString(terminal.Safe(line) + "\n")
	}
	for _, warning := range u.Warnings {
		text.WriteString("Warning: " + terminal.Safe(warning) + "\n")
	}
	if u.Revision == 0 {
		return text.String() + fmt.Sprintf("Revision %d can be undone. This was a dry run.\n", u.Undone)
	}
	return text.String() + fmt.Sprintf("Revision %d is undone, by revision %d.\n", u.Undone, u.Revision)
}
