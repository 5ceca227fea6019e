package kinds

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

type (
	column  = metav1.TableColumnDefinition
	columns = []column
)

// What a cell shows in place of a value.
const (
	none    = "<none>"
	unknown = "<unknown>"
	unset   = "<unset>"
)

var (
	nameColumn = column{Name: "Name", Type: "string", Format: "name", Description: "The object's name."}
	ageColumn  = text("Age", "The time since the object was created.")
)

func text(name, description string) column {
	return column{Name: name, Type: "string", Description: description}
}

func integer(name, description string) column {
	return column{Name: name, Type: "integer", Description: description}
}

func boolean(name, description string) column {
	return column{Name: name, Type: "boolean", Description: description}
}

// createdColumns and createdCells make the table of a kind that has nothing more to show.
var createdColumns = columns{nameColumn, {Name: "Created At", Type: "date", Description: "When the object was created."}}

func createdCells(object metav1.Object) []any {
	return []any{object.GetName(), object.GetCreationTimestamp().UTC().Format(time.RFC3339)}
}

// wide makes a column one that kubectl shows only with -o wide.
func wide(c column) column {
	c.Priority = 1
	return c
}

func age(object metav1.Object) string { return since(object.GetCreationTimestamp().Time) }

func since(then time.Time) string {
	if then.IsZero() {
		return unknown
	}
	return duration.HumanDuration(time.Since(then))
}

// joined lists items, or returns empty if there are none.
func joined(items []string, empty string) string { return cmp.Or(strings.Join(items, ","), empty) }

// abridged lists the first three items and counts the rest.
func abridged(items []string, empty string) string {
	const shown = 3
	if len(items) <= shown {
		return joined(items, empty)
	}
	return fmt.Sprintf("%s + %d more...", joined(items[:shown], empty), len(items)-shown)
}
