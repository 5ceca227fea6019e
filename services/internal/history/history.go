// Package history is the answers of /history and /undo, and how they read in a terminal.
package history

import (
	"fmt"
	"strings"
	"time"

	"wherry.dev/wherry/services/internal/terminal"
)

// History is what has been done to one object, oldest first.
type History struct {
	Changes []Change `json:"changes"`
	// Truncated says that the log has earlier changes, which a limit has left out.
	Truncated bool `json:"truncated,omitempty"`
	// Floor is set if the object is older than the log, which starts after this revision.
	Floor int64 `json:"floor,omitempty"`
}

// Change is one write.
type Change struct {
	Revision    int64     `json:"revision"`
	Transaction int64     `json:"transaction"`
	Time        time.Time `json:"time"`
	Actor       string    `json:"actor"`
	// Verb is create, update or delete.
	Verb   string `json:"verb"`
	Object string `json:"object"`
	// Diff is a unified diff of the object's YAML.
	Diff string `json:"diff"`
	// Origin is the user's transaction that the change serves, or 0.
	Origin int64 `json:"origin"`
}

// Text returns each change under a heading, so that the latest is nearest to the prompt.
func (h History) Text(colours terminal.Palette) string {
	var parts []string
	if h.Truncated {
		parts = append(parts, colours.Dim("The log has earlier changes than these; a higher limit shows more.")+"\n")
	} else if h.Floor != 0 {
		parts = append(parts, colours.Dim(fmt.Sprintf("The log goes back to revision %d, and what came before is gone.", h.Floor+1))+"\n")
	}
	for _, change := range h.Changes {
		parts = append(parts, change.heading(colours)+"\n"+change.body(colours))
	}
	if len(h.Changes) == 0 {
		parts = append(parts, "No changes.\n")
	}
	return strings.Join(parts, "\n")
}

func (c Change) heading(colours terminal.Palette) string {
	heading := colours.Yellow(fmt.Sprintf("revision %d", c.Revision)) + "  " + c.Time.Local().Format("2006-01-02 15:04:05 MST") + "  " +
		colours.Bold(terminal.Safe(c.Actor)) + " " + terminal.Safe(c.Verb+"d "+c.Object)
	if c.Origin != 0 && c.Origin != c.Transaction {
		heading += colours.Dim(fmt.Sprintf(", because of revision %d", c.Origin))
	}
	return heading
}

func (c Change) body(colours terminal.Palette) string {
	var body strings.Builder
	inHunk := false
	for line := range strings.Lines(c.Diff) {
		line = terminal.Safe(strings.TrimSuffix(line, "\n"))
		switch {
		case strings.HasPrefix(line, "@@"):
			inHunk, line = true, colours.Cyan(line)
		case !inHunk:
			// The heading has said what the two labels would.
			continue
		case strings.HasPrefix(line, "+"):
			line = colours.Green(line)
		case strings.HasPrefix(line, "-"):
			line = colours.Red(line)
		}
		body.WriteString(line + "\n")
	}
	return body.String()
}
