// Package applied is the answer of /apply, as the gateway sends it and as a person reads it.
package applied

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/internal/diagnosis"
	"wherry.dev/wherry/services/internal/history"
	"wherry.dev/wherry/services/internal/terminal"
	"wherry.dev/wherry/services/internal/trace"
)

// Report is what came of a request.
type Report struct {
	Revision int64    `json:"revision"`
	Ready    bool     `json:"ready"`
	Objects  []Object `json:"objects"`
	// Problems say why a wait ended without the file being ready.
	Problems []diagnosis.Problem `json:"problems"`
	// Failed says that it ended early, on a cause that waiting cannot cure.
	Failed bool `json:"failed,omitempty"`
	// Waited is how long it lasted, such as "1.2s".
	Waited    string   `json:"waited,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	Unchecked []string `json:"unchecked,omitempty"`
	// URLs are where the file's Ingresses serve, once all of it is ready.
	URLs []string `json:"urls,omitempty"`
	// Rollback is the undoing of a failed apply. RollbackRefused says why there was none, if one was asked for.
	Rollback        *history.Undoing `json:"rollback,omitempty"`
	RollbackRefused string           `json:"rollbackRefused,omitempty"`
}

// Object is what happened to one object.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Action     string `json:"action"`
}

// News is one line of the answer to ?follow, with one field set. The first is Applied, and the last is Result.
type News struct {
	Applied *Report      `json:"applied,omitempty"`
	Steps   []trace.Step `json:"steps,omitempty"`
	// Waiting is what has newly been found in the way.
	Waiting []diagnosis.Problem `json:"waiting,omitempty"`
	Result  *Report             `json:"result,omitempty"`
}

// Actions returns a line for each object, as kubectl prints them.
func (r Report) Actions(dryRun bool) string {
	var text strings.Builder
	for _, object := range r.Objects {
		kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
		if fmt.Fprintf(&text, "%s/%s %s", strings.ToLower(kind.String()), terminal.Safe(object.Name), object.Action); dryRun {
			text.WriteString(" (dry run)")
		}
		text.WriteString("\n")
	}
	return text.String()
}

// Remarks returns the warnings, and what a wait that ended well left unchecked.
func (r Report) Remarks(colours terminal.Palette) string {
	var text strings.Builder
	for _, warning := range r.Warnings {
		fmt.Fprintln(&text, colours.Yellow("Warning:"), terminal.Safe(warning))
	}
	if r.Ready {
		text.WriteString(strings.TrimPrefix(diagnosis.Report{Unchecked: r.Unchecked}.Details(colours), "\n"))
	}
	return text.String()
}

// Addresses returns a line for each of the URLs.
func (r Report) Addresses() string {
	var text strings.Builder
	for _, url := range r.URLs {
		fmt.Fprintln(&text, "Serving at", terminal.Safe(url))
	}
	return text.String()
}

// Failure returns why a wait ended badly and what was done about it, or "".
func (r Report) Failure(colours terminal.Palette) string {
	if len(r.Problems) == 0 {
		return ""
	}
	heading := fmt.Sprintf("Stored, but not ready after %s:", r.Waited)
	if !slices.ContainsFunc(r.Objects, func(o Object) bool { return o.Action != "deleted" && o.Action != "absent" }) {
		heading = fmt.Sprintf("Deleted, but not gone after %s:", r.Waited)
	} else if r.Failed {
		heading = "Stored, but not ready, and waiting will not help:"
	}
	text := "\n" + colours.Bold(terminal.Safe(heading)) + "\n" + diagnosis.Report{Problems: r.Problems, Unchecked: r.Unchecked}.Details(colours)
	switch {
	case r.Rollback != nil:
		text += "\n" + colours.Bold("Rolled back:") + "\n" + r.Rollback.Text()
	case r.RollbackRefused != "":
		text += "\n" + colours.Bold("Not rolled back:") + " " + terminal.Safe(r.RollbackRefused) + "\n"
	}
	return text
}

// Narrator writes the steps and the waits of one apply as they come.
type Narrator struct{ trace.Ticker }

// Progress returns the lines for news that comes between the first and the last.
func (n *Narrator) Progress(news News) string {
	var text strings.Builder
	text.WriteString(n.Lines(news.Steps))
	for _, waiting := range news.Waiting {
		fmt.Fprintln(&text, n.Colours.Yellow("Waiting:"), waiting.Line())
	}
	return text.String()
}

// Verdict is the last line of an apply that was followed to a good end.
func (r Report) Verdict(colours terminal.Palette) string {
	if !r.Ready {
		return ""
	}
	return colours.Green("✓ Ready") + " after " + terminal.Safe(r.Waited) + ".\n"
}
