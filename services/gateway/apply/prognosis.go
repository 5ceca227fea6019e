package apply

import (
	"slices"
	"time"

	"wherry.dev/wherry/services/gateway/why/rules"
)

// standing is how old the evidence may be against a file that an apply has left as it was. It is
// longer than any back-off.
const standing = 10 * time.Minute

// prognosis decides, from one look after another, when waiting has become pointless.
type prognosis struct {
	// Evidence from before since may be about what the apply has mended, and evidence from before calm
	// about something that was still starting.
	since, calm time.Time
	// operated says that an operator may yet supply what is missing.
	operated bool
	// doomed has the causes of the last look that would end the wait.
	doomed []string
}

func newPrognosis(applied time.Time, changed, operated bool) *prognosis {
	since := applied.Truncate(time.Second)
	if !changed {
		since = since.Add(-standing)
	}
	return &prognosis{since: since, operated: operated}
}

// hopeless takes two looks to say yes, so that the cluster can finish what it is doing.
func (p *prognosis) hopeless(cases []rules.Case, now time.Time) bool {
	moving := p.operated
	for _, c := range cases {
		if c.Outlook == rules.Underway || c.Outlook == rules.Unsure {
			// What is only between two failures does not make the others' failures out of date.
			if moving = true; c.Seen.IsZero() {
				p.calm = now.Truncate(time.Second)
			}
		}
	}
	before := p.doomed
	p.doomed = nil
	for _, c := range cases {
		holdsSince := func(t time.Time) bool { return c.Seen.IsZero() || !c.Seen.Before(t) }
		if holdsSince(p.since) && (c.Outlook == rules.Hopeless || c.Outlook == rules.Stuck && !moving && holdsSince(p.calm)) {
			p.doomed = append(p.doomed, c.Key())
		}
	}
	return slices.ContainsFunc(p.doomed, func(key string) bool { return slices.Contains(before, key) })
}
