package apply

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"wherry.dev/wherry/services/gateway/why/rules"
)

const (
	// standing is how old the evidence may be against a file that an apply has left as it was. It is
	// longer than any back-off.
	standing = 10 * time.Minute
	// grace is how long somebody outside the file, or an operator that it has just started, gets to
	// supply what is missing.
	grace = 5 * time.Second
)

// prognosis decides, from one look after another, when waiting has become pointless.
type prognosis struct {
	applied time.Time
	grace   time.Duration
	// Evidence from before since may be about what the apply has mended, and evidence from before calm
	// about something that was still starting.
	since, calm time.Time
	// operated says that an operator may yet supply what is missing.
	operated bool
	// Of the last look, ailing has the workloads that were in the way, and doomed the causes that would end the wait.
	ailing sets.Set[types.UID]
	doomed []string
}

func newPrognosis(applied time.Time, wait time.Duration, changed, operated bool) *prognosis {
	since := applied.Truncate(time.Second)
	if !changed {
		since = since.Add(-standing)
	}
	return &prognosis{applied: applied, grace: min(grace, wait/4), since: since, operated: operated}
}

// hopeless takes two looks to say yes, so that the cluster can finish what it is doing.
func (p *prognosis) hopeless(cases []rules.Case, now time.Time) bool {
	still := !p.moving(cases, now) && min(now.Sub(p.applied), now.Sub(p.calm)) >= p.grace
	// One program that has yet to try again may be what another crashes for want of.
	untried := slices.ContainsFunc(cases, func(c rules.Case) bool {
		return c.Outlook == rules.Stuck && !c.Began.IsZero() && c.Began.Before(p.calm)
	})
	before := p.doomed
	p.doomed = nil
	for _, c := range cases {
		holdsSince := func(t time.Time) bool { return c.Seen.IsZero() || !c.Seen.Before(t) }
		stuck := c.Outlook == rules.Stuck && still && holdsSince(p.calm) && (c.Began.IsZero() || !untried)
		if holdsSince(p.since) && (c.Outlook == rules.Hopeless || stuck) {
			p.doomed = append(p.doomed, c.Key())
		}
	}
	return slices.ContainsFunc(p.doomed, func(key string) bool { return slices.Contains(before, key) })
}

// moving reports whether something may yet change by itself, and keeps calm up to date.
func (p *prognosis) moving(cases []rules.Case, now time.Time) bool {
	moving, ailing := p.operated, sets.New[types.UID]()
	for _, c := range cases {
		if c.Outlook != rules.Tolerable {
			ailing.Insert(c.Workload)
		}
		if c.Outlook == rules.Underway || c.Outlook == rules.Unsure {
			// What is only between two failures does not make the others' failures out of date.
			if moving = true; c.Seen.IsZero() {
				p.calm = now.Truncate(time.Second)
			}
		}
	}
	// What has got over its failures does.
	if !ailing.IsSuperset(p.ailing) {
		p.calm = now.Truncate(time.Second)
	}
	p.ailing = ailing
	return moving
}
