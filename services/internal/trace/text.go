package trace

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"wherry.dev/wherry/services/internal/terminal"
)

// row is a branch with the part of the tree that is drawn before it.
type row struct {
	*branch
	guide string
}

func (b *branch) rows(guide, inner string) []row {
	rows := []row{{b, guide}}
	for i, below := range b.branches {
		if i+1 < len(b.branches) {
			rows = append(rows, below.rows(inner+"├─ ", inner+"│  ")...)
		} else {
			rows = append(rows, below.rows(inner+"└─ ", inner+"   ")...)
		}
	}
	return rows
}

// Text draws the trace as a tree, with what is alike folded.
func (t Trace) Text(colours terminal.Palette) string {
	if len(t.Steps) == 0 {
		return ""
	}
	root := t.Steps[0]
	rows := outline(t.Steps).rows("", "")
	p := pen{colours: colours, start: root.Time}
	for _, r := range rows {
		p.actorWidth = max(p.actorWidth, utf8.RuneCountInString(actorOf(r.Step)))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s at revision %d, %s\n\n", colours.Bold(terminal.Safe(root.Object)), root.Revision, root.Time.Local().Format("2006-01-02 15:04:05 MST"))
	for _, r := range rows {
		text.WriteString(p.line(r.Step, r.guide, r.label))
	}
	if notes := t.notes(colours); len(notes) > 0 {
		text.WriteString("\n" + strings.Join(notes, "\n") + "\n")
	}
	return text.String()
}

func (t Trace) notes(colours terminal.Palette) (notes []string) {
	if timing := t.timing(colours); timing != "" {
		notes = append(notes, timing)
	}
	if t.Truncated {
		notes = append(notes, colours.Red("The change caused more than a trace may hold, so its latest steps are left out."))
	}
	return notes
}

// pen writes steps as lines of columns: a mark for the critical path, the time, the actor and what happened.
type pen struct {
	colours    terminal.Palette
	start      time.Time
	actorWidth int
}

func (p pen) line(s Step, guide, label string) string {
	mark, since := " ", fmt.Sprintf("%7s", brief(s.Time.Sub(p.start)))
	if s.Critical {
		mark = p.colours.Yellow("*")
	} else {
		since = p.colours.Dim(since)
	}
	what := terminal.Safe(s.Summary)
	switch s.Verb {
	case Ready, Live, Completed:
		what = p.colours.Green(what)
	case Warning, Unready:
		what = p.colours.Red(what)
	}
	if label != "" {
		what = p.colours.Bold(terminal.Safe(label)) + " " + what
	}
	if s.Inferred {
		what += p.colours.Cyan(" (inferred)")
	}
	return fmt.Sprintf("%s %s  %s  %s%s\n", mark, since, p.colours.Dim(fmt.Sprintf("%-*s", p.actorWidth, actorOf(s))), p.colours.Dim(guide), what)
}

// actorOf gives the cluster's own services their everyday names.
func actorOf(s Step) string {
	for _, short := range [][2]string{
		{"system:kube-controller-manager", "controller"}, {"system:kube-scheduler", "scheduler"}, {"system:apiserver", "gateway"},
		{"system:node:", ""}, {"system:proxy:", ""}, {"system:serviceaccount:", ""},
	} {
		if rest, ok := strings.CutPrefix(s.Actor, short[0]); ok {
			return terminal.Safe(short[1] + rest)
		}
	}
	return terminal.Safe(cmp.Or(s.Actor, "-"))
}

func brief(d time.Duration) string {
	switch d = d.Round(time.Millisecond); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.2fs", d.Seconds())
	case d < time.Hour:
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}
