package service

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestABurstHasHeadroomUntilTheFirstLull(t *testing.T) {
	const percent = "/gc/gogc:percent"
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		if rideBurst(t.Context()); time.Since(began) != lull {
			t.Error("an idle program was taken to be working")
		}
		ended := make(chan time.Time, 1)
		go func() { rideBurst(t.Context()); ended <- time.Now() }()
		for range 3 {
			synctest.Wait()
			if got := readMetric(percent); got <= usualPercent {
				t.Errorf("during a burst GOGC is %d", got)
			}
			runtime.KeepAlive(make([]byte, 2*trickle))
			time.Sleep(lull)
		}
		if (<-ended).Sub(began) < 4*lull || readMetric(percent) != usualPercent {
			t.Errorf("the burst was missed, or has left GOGC at %d", readMetric(percent))
		}
	})
}
