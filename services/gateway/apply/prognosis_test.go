package apply

import (
	"slices"
	"testing"
	"time"

	"wherry.dev/wherry/services/gateway/why/rules"
)

func TestAWaitEndsEarlyOnlyOnWhatItCannotCure(t *testing.T) {
	applied := time.Unix(1000, 0)
	found := func(reason string, outlook rules.Outlook, seen ...int64) rules.Case {
		c := rules.Case{Finding: rules.Finding{Reason: reason, Outlook: outlook}}
		for _, second := range seen {
			c.Seen = time.Unix(1000+second, 0)
		}
		return c
	}
	type look = []rules.Case
	starting, missing, noImage := found("Starting", rules.Underway), found("MissingSecret", rules.Stuck), found("ImageNotFound", rules.Hopeless, 0)
	crash := func(second int64) rules.Case { return found("CrashLoopBackOff", rules.Stuck, second) }
	for name, c := range map[string]struct {
		// looks are a second apart, and want is the first that gives up, or -1.
		looks               []look
		unchanged, operated bool
		want                int
	}{
		"a hopeless cause, seen twice":       {looks: []look{{noImage, starting}, {noImage, starting}}, want: 1},
		"a cause that passes":                {looks: []look{{missing}, {}, {missing}, {}}, want: -1},
		"a Secret that a Job may yet make":   {looks: []look{{missing, starting}, {missing, starting}, {missing}, {missing}}, want: 3},
		"a Secret that an operator may make": {looks: []look{{missing}, {missing}}, operated: true, want: -1},
		"a crash while the database starts":  {looks: []look{{starting}, {crash(0), starting}, {crash(0)}, {crash(0)}, {crash(4)}, {crash(4)}}, want: 5},
		"a crash from before the apply":      {looks: []look{{crash(-5)}, {crash(-5)}}, want: -1},
		"the same, with nothing changed":     {looks: []look{{crash(-5)}, {crash(-5)}}, unchanged: true, want: 1},
		"a probe that keeps failing":         {looks: slices.Repeat([]look{{found("ReadinessProbeFailed", rules.Unsure)}}, 3), want: -1},
	} {
		p, got := newPrognosis(applied, !c.unchanged, c.operated), -1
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
