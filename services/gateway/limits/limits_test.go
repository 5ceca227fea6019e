package limits

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAnIdentityQueuesBehindItselfAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &Gate{Limits: Limits{Running: 1, Waiting: 1, Patience: time.Second, Lasting: 1}}
		enter := func(identity string, lasting, wanted bool) (context.Context, *Pass) {
			ctx, pass, err := gate.Enter(t.Context(), identity, lasting)
			if _, retry := apierrors.SuggestsClientDelay(err); (err == nil) != wanted || err != nil && (!apierrors.IsTooManyRequests(err) || !retry) {
				t.Errorf("%s got %v, and should be let in: %t", identity, err, wanted)
			}
			return ctx, pass
		}
		began := time.Now()
		ctx, running := enter("flood", false, true)
		queued := make(chan *Pass)
		go func() { _, pass := enter("flood", false, true); queued <- pass }()
		synctest.Wait()
		enter("flood", false, false)
		_, other := enter("other", false, true)

		Linger(ctx)
		next := <-queued
		enter("flood", true, false)
		if waited := time.Since(began); waited != 0 {
			t.Errorf("that took %s, and nobody had to wait", waited)
		}
		enter("flood", false, false)
		if waited := time.Since(began); waited != gate.Patience {
			t.Errorf("a request gave up after %s, want %s", waited, gate.Patience)
		}
		for _, pass := range []*Pass{running, next, other} {
			pass.Leave()
		}
		if len(gate.accounts) != 0 {
			t.Errorf("with nothing under way the gate remembers %v", gate.accounts)
		}
	})
}

func TestALargeBodyRunsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &Gate{Limits: Default}
		weigh := func(identity string, size int64) (*Pass, error) {
			ctx, pass, _ := gate.Enter(t.Context(), identity, false)
			return pass, Weigh(ctx, size)
		}
		large, first := weigh("flood", 4*gate.Bytes)
		_, second := weigh("flood", 1)
		_, other := weigh("other", 1)
		large.Leave()
		if _, later := weigh("flood", gate.Bytes); first != nil || !apierrors.IsTooManyRequests(second) || other != nil || later != nil {
			t.Errorf("the large body got %v, one beside it %v, another's %v, and a later one %v", first, second, other, later)
		}
	})
}
