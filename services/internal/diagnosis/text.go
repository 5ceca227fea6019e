package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"wherry.dev/wherry/services/internal/terminal"
)

// Text returns the report for a terminal.
func (r Report) Text(colours terminal.Palette) string {
	verdict := colours.Yellow("could not be judged")
	switch n := len(r.Problems); {
	case r.Ready:
		verdict = colours.Green("is healthy")
	case n == 1:
		verdict = colours.Red("has a problem")
	case n > 1:
		verdict = colours.Red(fmt.Sprintf("has %d problems", n))
	case len(r.Waiting) > 0:
		verdict = colours.Yellow("is not ready yet") + ", and nothing is known to be wrong"
	}
	return fmt.Sprintf("%s %s.\n%s", colours.Bold(terminal.Safe(r.Subject)), verdict, r.Details(colours))
}

// Details is Text without the verdict. Each of its parts follows an empty line.
func (r Report) Details(colours terminal.Palette) string {
	var text, notes strings.Builder
	for _, problem := range r.Problems {
		text.WriteString("\n" + problem.text(colours))
	}
	for _, waiting := range r.Waiting {
		fmt.Fprintf(&notes, "%s %s\n", colours.Yellow("Waiting:"), waiting.Line())
	}
	for _, unknown := range r.Unknown {
		fmt.Fprintf(&notes, "%s %s\n", colours.Yellow("Could not tell:"), terminal.Safe(unknown))
	}
	for _, unchecked := range r.Unchecked {
		fmt.Fprintln(&notes, colours.Dim("Not checked: "+terminal.Safe(unchecked)))
	}
	if notes.Len() > 0 {
		text.WriteString("\n" + notes.String())
	}
	return text.String()
}

// Line is the problem in brief, safe for a terminal.
func (p Problem) Line() string {
	message, _, _ := strings.Cut(p.Message, "\n")
	return terminal.Safe(p.who() + ": " + message)
}

func (p Problem) who() string {
	switch {
	case len(p.Affected) == 0:
		return p.Object
	case slices.Contains(p.Affected, p.Object):
		return fmt.Sprintf("%s and %d more", p.Object, len(p.Affected)-1)
	case len(p.Affected) == 1:
		return p.Object + ", affecting " + p.Affected[0]
	}
	return fmt.Sprintf("%s, affecting %s and %d more", p.Object, p.Affected[0], len(p.Affected)-1)
}

func (p Problem) text(colours terminal.Palette) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %s\n", colours.Bold(colours.Red(terminal.Safe(fmt.Sprintf("✗ %s: %s", p.Layer, p.Reason)))), terminal.Safe(p.who()))
	paragraph := func(whole, first string, rest func(string) string) {
		for i, line := range strings.Split(whole, "\n") {
			if line = terminal.Safe(line); i == 0 {
				fmt.Fprintf(&text, "  %s%s\n", first, line)
			} else {
				fmt.Fprintf(&text, "    %s\n", rest(line))
			}
		}
	}
	paragraph(p.Message, "", func(line string) string { return colours.Dim("│ ") + line })
	if p.Fix != "" {
		paragraph(p.Fix, colours.Green("Fix: "), colours.Cyan)
	}
	return text.String()
}
