package reconcile

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

var key = cache.Pods.Ref("default", "web")

func stamp(revision, origin int64) cache.Stamp {
	return cache.Stamp{Revision: revision, Origin: origin}
}

// idleLoop has one key, whose object last changed at own. Every change queues it.
func idleLoop(t *testing.T, own cache.Stamp, plan func() Plan) *loop {
	objects := &cache.Cache{}
	objects.Read(func(s *cache.State) { s.Set(key, &corev1.Pod{}, own) })
	l := newLoop(Controller{
		Keys: func(*cache.State, cache.Change) []cache.Ref { return []cache.Ref{key} },
		Plan: func(*cache.State, cache.Ref, time.Time) Plan { return plan() },
	}, objects, nil, 1)
	t.Cleanup(l.queue.ShutDown)
	return l
}

func TestTheChoiceOfCause(t *testing.T) {
	for name, c := range map[string]struct {
		own, want cache.Stamp
		queuedBy  []cache.Stamp
	}{
		"a timer or a restart has the object's last change": {own: stamp(12, 10), want: stamp(12, 10)},
		"the newest step of one rollout":                    {own: stamp(12, 10), queuedBy: []cache.Stamp{stamp(15, 10), stamp(14, 10)}, want: stamp(15, 10)},
		"an edit wins over later echoes":                    {own: stamp(20, 20), queuedBy: []cache.Stamp{stamp(20, 20), stamp(25, 10)}, want: stamp(20, 20)},
		"an edit of a dependent wins too":                   {own: stamp(22, 10), queuedBy: []cache.Stamp{stamp(21, 21), stamp(22, 10)}, want: stamp(21, 21)},
		"a heartbeat serves nobody":                         {own: stamp(12, 10), queuedBy: []cache.Stamp{stamp(30, 0)}, want: stamp(12, 10)},
	} {
		t.Run(name, func(t *testing.T) {
			l := idleLoop(t, c.own, func() Plan { return Plan{} })
			for _, s := range c.queuedBy {
				l.notice(nil, cache.Change{Stamp: s})
			}
			if queued := l.queue.Len(); queued != min(1, len(c.queuedBy)) {
				t.Errorf("the key is queued %d times", queued)
			}
			if _, got, _ := l.plan(key); got != c.want {
				t.Errorf("the cause is %v, want %v", got, c.want)
			}
			if _, got, _ := l.plan(key); got != c.own {
				t.Errorf("the next plan's cause is %v, want the object's own %v", got, c.own)
			}
		})
	}
}

func TestAWriteMayNameItsOwnCause(t *testing.T) {
	var plan Plan
	plan.Do(client.Patch(key, nil), client.Patch(key, nil).Because(stamp(3, 2)))
	if got := stamped(plan.Steps, stamp(9, 8))[0]; got[0].Cause != stamp(9, 8) || got[1].Cause != stamp(3, 2) {
		t.Errorf("the causes are %v and %v", got[0].Cause, got[1].Cause)
	}
}

func TestAPlanThatPanicsIsTriedAgainWithItsCause(t *testing.T) {
	l := idleLoop(t, stamp(1, 1), func() Plan { panic("a bad object") })
	l.blame(key, stamp(5, 5))
	if err := l.reconcile(t.Context(), key); err != nil {
		t.Fatalf("the term has ended: %v", err)
	}
	again, _ := l.queue.Get()
	if _, cause, _ := l.plan(again); again != key || cause != stamp(5, 5) {
		t.Errorf("it tries %v because of %v", again, cause)
	}
}

func TestTheSoonestWishToLookAgainCounts(t *testing.T) {
	var plan Plan
	plan.LookAgainIn(time.Hour)
	plan.LookAgainIn(-time.Second)
	plan.LookAgainIn(time.Minute)
	l := idleLoop(t, stamp(1, 1), func() Plan { return plan })
	if err := l.reconcile(t.Context(), key); err != nil || plan.Again != time.Millisecond {
		t.Fatalf("it looks again in %s (%v)", plan.Again, err)
	}
	if again, _ := l.queue.Get(); again != key {
		t.Errorf("it looks at %v", again)
	}
}

func TestAChangeWhoseKeysPanicStopsNoOther(t *testing.T) {
	l := idleLoop(t, stamp(1, 1), func() Plan { return Plan{} })
	l.Keys = func(_ *cache.State, c cache.Change) []cache.Ref { return []cache.Ref{{Name: c.After.GetName()}} }
	l.notice(nil, cache.Change{})
	if l.notice(nil, cache.Change{After: &corev1.Pod{}}); l.queue.Len() != 1 {
		t.Errorf("%d keys are queued", l.queue.Len())
	}
}
