package autoscaler

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// The load jumps about, and others write to the target and the autoscaler in the middle of decisions.
func TestAnyLoadIsFollowedWithinTheRules(t *testing.T) {
	plantest.Seeds(t, 40, func(t *testing.T, chance *rand.Rand) {
		least, most, step := 1+chance.Int32N(3), 10+chance.Int32N(20), 1+chance.Int32N(5)
		span, window := time.Duration(1+chance.IntN(60))*time.Second, time.Duration(chance.IntN(90))*time.Second
		s := newScene(t, least+chance.Int32N(5))
		s.Chance = chance
		s.autoscale("web", queue, fmt.Sprintf(`minReplicas: %d, maxReplicas: %d, behavior: {
			scaleUp: {tolerance: 0, policies: [{type: Pods, value: %d, periodSeconds: %.0f}]},
			scaleDown: {tolerance: 0, stabilizationWindowSeconds: %.0f, policies: [{type: Percent, value: 100, periodSeconds: 1}]}}`,
			least, most, step, span.Seconds(), window.Seconds()))

		// sizes has the size at the end of each second. loads has each load that the status has shown.
		sizes, loads, last := map[time.Time]int32{}, map[time.Time]int32{}, s.size()
		s.Check = func() {
			size := s.size()
			if before, known := sizes[s.Now.Add(-span)]; size < least || size > most || size > last && known && size > before+step {
				t.Fatalf("%d replicas, from %d one period ago; the range is %d to %d, and the step %d", size, before, least, most, step)
			}
			for then, load := range loads {
				if size < last && s.Now.Sub(then) < window && size < load {
					t.Fatalf("shrank to %d, though %s ago the load was %d", size, s.Now.Sub(then), load)
				}
			}
			if status := s.status(); size != last {
				each := status.CurrentMetrics[0].External.Current.AverageValue
				loads[s.Now] = int32(each.MilliValue() * int64(status.CurrentReplicas) / 1000)
			}
			last = size
		}
		for range 900 {
			switch chance.IntN(30) {
			case 0:
				s.total = fmt.Sprint(chance.IntN(40))
			case 1:
				s.total = ""
			case 2:
				plantest.Edit(s.World, s.scaler, func(a *autoscaler) { a.Spec.ScaleTargetRef.APIVersion = fmt.Sprint("apps/v", chance.Int()) })
				for range chance.IntN(5) {
					s.Move()
				}
				plantest.Edit(s.World, s.target, func(d *appsv1.Deployment) { d.Status.ObservedGeneration++ })
				s.Settle()
			}
			sizes[s.Now] = s.size()
			s.Pass(time.Second)
		}

		load := chance.Int32N(40)
		s.total = fmt.Sprint(load)
		for range 150 {
			s.Pass(period)
		}
		s.expect(min(max(load, least), most), "ScalingActive=True/ValidMetricFound")
		s.Writes()
		if s.Pass(period); len(s.Writes()) > 0 {
			t.Error("it goes on writing at a steady load")
		}
	})
}

// Whatever pods are missing or unready, no change goes against the pods that were measured.
func TestDoubtfulPodsNeverTurnOrEnlargeAChange(t *testing.T) {
	plantest.Seeds(t, 200, func(t *testing.T, chance *rand.Rand) {
		sure, usage := 1+chance.Int32N(6), chance.Int32N(200)
		var words string
		for range sure {
			words += fmt.Sprint(usage, "m ")
		}
		current := sure + chance.Int32N(5)
		for range current - sure {
			words += []string{"? ", "?:pending ", "999m:fresh ", "999m:never-ready "}[chance.IntN(4)]
		}
		size := newScene(t, current).addPods(words).autoscale("web", halfCPU, freely).size()
		needed := max(1, (sure*usage+49)/50)
		if usage >= 50 && (size < current || size > max(current, needed)) || usage < 50 && (size > current || size < needed) {
			t.Errorf("%s made %d replicas of %d", words, size, current)
		}
	})
}
