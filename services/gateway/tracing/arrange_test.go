package tracing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/trace"
)

const origin = 10

func happened(revision, cause int64, kind *kinds.Kind, name string, verb trace.Verb, gains ...string) *entry {
	e := &entry{
		revision: revision, transaction: revision, cause: cause, origin: origin, time: time.Unix(revision, 0),
		Object: Object{Kind: kind, Name: name}, uid: types.UID(name), news: []news{{verb: verb, gains: gains}},
	}
	if cause == 0 {
		e.transaction, e.time = origin, time.Unix(origin, 0)
	}
	return e
}

// twoApps is one file of the Deployments a and b, and a Service for a.
func twoApps() []*entry {
	entries := []*entry{
		happened(10, 0, kinds.Service, "s", trace.Stored),
		happened(11, 0, kinds.Deployment, "a", trace.Stored),
		happened(12, 0, kinds.Deployment, "b", trace.Stored),
		happened(13, 11, kinds.Pod, "a1", trace.Created),
		happened(14, 12, kinds.Pod, "b1", trace.Created),
		happened(15, 13, kinds.Pod, "a1", trace.Pulled),
		happened(16, 13, kinds.Pod, "a1", trace.Started),
		happened(17, 16, kinds.Pod, "a1", trace.Ready, "a1"),
		happened(18, 17, kinds.EndpointSlice, "s1", trace.Endpoint, "address"),
		happened(30, 17, kinds.Pod, "a1", trace.Unready),
		happened(31, 30, kinds.Pod, "a1", trace.Ready, "a1"),
	}
	entries[0].selector, entries[3].labels, entries[3].created = map[string]string{"app": "a"}, map[string]string{"app": "a"}, true
	entries[8].owner.UID = "s"
	return entries
}

func TestATraceIsNarrowedToItsObject(t *testing.T) {
	for subject, want := range map[Object][]int64{
		{Kind: kinds.Deployment, Name: "b"}: {12, 14},
		{Kind: kinds.Deployment, Name: "a"}: {10, 11, 13, 15, 16, 17, 18, 30, 31},
		{Kind: kinds.Service, Name: "s"}:    {10, 11, 13, 16, 17, 18},
		{Kind: kinds.Pod, Name: "b1"}:       {12, 14},
		{Kind: kinds.Pod, Name: "b"}:        nil,
	} {
		entries := twoApps()
		entries[3].owner.UID, entries[4].owner.UID = "a", "b"
		var got []int64
		for _, e := range narrow(entries, subject) {
			got = append(got, e.revision)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s %s: got %v, want %v", subject.Kind.Kind, subject.Name, got, want)
		}
	}
}

func TestTheCriticalPathEndsAtTheSlowestNodeAndNotAtALaterRecovery(t *testing.T) {
	var got []string
	arrivals := []store.Arrival{{Node: "slow", Revision: 18, Time: time.Unix(20, 0)}, {Node: "swift", Revision: 18, Time: time.Unix(19, 0)}}
	for _, step := range arrange(origin, Object{}, twoApps(), arrivals) {
		if step.Critical {
			got = append(got, step.ID)
		}
	}
	if want := []string{"0", "11", "13", "15", "16", "17", "18", "18@slow"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhateverIsHiddenTheStepsAreOneTree(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		var entries []*entry
		var arrivals []store.Arrival
		shown := map[string]bool{}
		for i := range int64(30) {
			e := happened(origin+i, 0, kinds.Pod, fmt.Sprint(i), trace.Stored)
			if i > 2 {
				e = happened(origin+i, origin+random.Int64N(i), kinds.Pod, fmt.Sprint(i), trace.Ready, fmt.Sprint(i))
			}
			if e.news, e.hidden = slices.Repeat(e.news, random.IntN(3)), random.IntN(3) == 0; !e.hidden && len(e.news) > 0 {
				shown["pod/"+e.Name] = true
				arrivals = append(arrivals, store.Arrival{Node: "node", Revision: e.revision, Time: e.time})
			}
			entries = append(entries, e)
		}
		ids, revisions, objects := map[string]bool{}, map[int64]bool{}, map[string]bool{}
		for i, step := range arrange(origin, Object{}, entries, arrivals) {
			if !shown[step.Object] || ids[step.ID] || (step.Cause == 0) != (i == 0) || i > 0 && (!ids[step.Parent] || !revisions[step.Cause]) {
				t.Fatalf("step %d is out of place: %+v", i, step)
			}
			ids[step.ID], revisions[step.Revision], objects[step.Object] = true, true, true
		}
		if len(objects) != len(shown) {
			t.Fatalf("%d objects have steps, and %d should", len(objects), len(shown))
		}
	}
}
