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
		if rideBurst(t.Context()) {
			t.Error("an idle program was taken to have worked")
		}
		worked := make(chan bool, 1)
		go func() { worked <- rideBurst(t.Context()) }()
		for range 3 {
			synctest.Wait()
			if got := readMetric(percent); got <= usualPercent {
				t.Errorf("during a burst GOGC is %d", got)
			}
			runtime.KeepAlive(make([]byte, 2*trickle))
			time.Sleep(lull)
		}
		if !<-worked || readMetric(percent) != usualPercent {
			t.Errorf("the burst was missed, or has left GOGC at %d", readMetric(percent))
		}
	})
}
