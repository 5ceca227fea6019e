package pods

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestATurnEndsWhenItIsLeftOrOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, began := make(turnstile, 1), time.Now()
		leaveLate, _ := gate.enter(t.Context())
		deleted, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := gate.enter(deleted); err == nil {
			t.Fatal("two have entered at once")
		}
		leave, _ := gate.enter(t.Context())
		if leaveLate(); time.Since(began) != longestTurn || len(gate) != 1 {
			t.Errorf("the second entered after %s, and %d are inside", time.Since(began), len(gate))
		}
		if leave(); len(gate) != 0 {
			t.Error("the turn has not ended")
		}
	})
}
