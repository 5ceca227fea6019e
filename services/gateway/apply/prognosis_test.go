package apply

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/gateway/why/rules"
)

func TestAWaitEndsEarlyOnlyOnWhatItCannotCure(t *testing.T) {
	applied := time.Unix(1000, 0)
	found := func(reason string, outlook rules.Outlook, seen ...int64) rules.Case {
		c := rules.Case{Finding: rules.Finding{Reason: reason, Outlook: outlook}, Workload: types.UID(reason)}
		for _, second := range seen {
			c.Seen = time.Unix(1000+second, 0)
		}
		return c
	}
	type look = []rules.Case
	starting, missing, noImage := found("Starting", rules.Underway), found("MissingSecret", rules.Stuck), found("ImageNotFound", rules.Hopeless, 0)
	run := func(workload types.UID, began, ended int64) rules.Case {
		c := found("CrashLoopBackOff", rules.Stuck, ended)
		c.Workload, c.Began = workload, time.Unix(1000+began, 0)
		return c
	}
	crash := func(second int64) rules.Case { return run("app", second, second) }
	times := func(n int, cases ...rules.Case) []look { return slices.Repeat([]look{cases}, n) }
	for name, c := range map[string]struct {
		// looks are a second apart, and want is the first that gives up, or -1.
		looks               []look
		unchanged, operated bool
		wait                time.Duration
		want                int
	}{
		"a hopeless cause, seen twice":            {looks: []look{{noImage, starting}, {noImage, starting}}, want: 1},
		"a cause that passes":                     {looks: []look{{missing}, {}, {missing}, {}}, want: -1},
		"a cause that stays":                      {looks: times(9, missing), want: 6},
		"the same, in a short wait":               {looks: times(9, missing), wait: 4 * time.Second, want: 2},
		"a Secret that comes a moment later":      {looks: slices.Concat(times(4, missing), times(5)), want: -1},
		"a Secret that a Job may yet make":        {looks: slices.Concat(times(7, missing, starting), times(9, missing)), want: 13},
		"a Secret that an operator may make":      {looks: times(9, missing), operated: true, want: -1},
		"a crash while the database starts":       {looks: slices.Concat(times(2, crash(0), starting), times(8, crash(0)), times(2, crash(10))), want: 11},
		"a run that began while it started":       {looks: slices.Concat(times(3, crash(0), starting), times(12, run("app", 1, 3))), want: -1},
		"a crash for want of what is backing off": {looks: slices.Concat(times(3, crash(0), run("api", 0, 0), starting), times(12, crash(4), run("api", 0, 0))), want: -1},
		"a crash for want of what has recovered":  {looks: slices.Concat(times(3, crash(0), run("api", 0, 0)), times(12, crash(2))), want: -1},
		"two that both go on crashing":            {looks: slices.Concat(times(3, starting), times(12, crash(4), run("api", 5, 5))), want: 9},
		"a crash from before the apply":           {looks: times(9, crash(-5)), want: -1},
		"the same, with nothing changed":          {looks: times(9, crash(-5)), unchanged: true, want: 6},
		"a probe that keeps failing":              {looks: times(9, found("ReadinessProbeFailed", rules.Unsure)), want: -1},
	} {
		p, got := newPrognosis(applied, cmp.Or(c.wait, usualWait), !c.unchanged, c.operated), -1
		for i, cases := range c.looks {
			if p.hopeless(cases, applied.Add(time.Duration(i)*time.Second)) && got < 0 {
				got = i
			}
		}
		if got != c.want {
			t.Errorf("%s: gave up at look %d, want %d", name, got, c.want)
		}
	}
}
