package images

import (
	"context"
	"testing"
	"testing/synctest"

	"wherry.dev/wherry/services/node-agent/engine"
)

func TestAPullIsSharedAndEndsWithItsLastPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all flights
		begun, ended := make(chan struct{}, 3), make(chan struct{}, 3)
		wait := func(as login) (giveUp func()) {
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				_, _ = all.await(ctx, flightKey{"app", as}, func(engine.Progress) {}, func(ctx context.Context, _ func(engine.Progress)) (engine.Image, error) {
					begun <- struct{}{}
					<-ctx.Done()
					ended <- struct{}{}
					return engine.Image{}, ctx.Err()
				})
			}()
			synctest.Wait()
			return func() { cancel(); synctest.Wait() }
		}
		first, second, stranger := wait(login{}), wait(login{}), wait(login{secret: "other"})
		defer stranger()
		if first(); len(begun) != 2 || len(ended) != 0 {
			t.Errorf("%d pulls began and %d ended, want one for each login, and both going", len(begun), len(ended))
		}
		if second(); len(ended) != 1 {
			t.Errorf("%d pulls ended, want the one that nobody waits for", len(ended))
		}
	})
}
