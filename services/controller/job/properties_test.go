package job

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// The test keeps its own ledger of what became of each pod. Finished pods are deleted at random, so
// the controller cannot count them afresh.
func TestAJobNeverMiscounts(t *testing.T) {
	plantest.Seeds(t, 150, func(t *testing.T, chance *rand.Rand) {
		completions, parallelism := 1+chance.Int32N(8), 1+chance.Int32N(4)
		mode := []string{"NonIndexed", "Indexed", "Indexed, backoffLimitPerIndex: 1000"}[chance.IntN(3)]
		s := start(t, fmt.Sprintf("backoffLimit: 1000, podReplacementPolicy: Failed, completions: %d, parallelism: %d, completionMode: %s", completions, parallelism, mode))
		s.Chance = chance
		succeeded, failed := map[types.UID]bool{}, map[types.UID]bool{}
		end := func(pod *corev1.Pod, code int32) {
			// One that the controller has let go, because the Job was suspended, counts as nothing.
			if tracked(pod) && code == 0 {
				succeeded[pod.UID] = true
			} else if tracked(pod) {
				failed[pod.UID] = true
			}
			s.Exit(pod, code)
		}
		s.Check = func() {
			running := slices.DeleteFunc(cache.Pods.All(s.State), func(pod *corev1.Pod) bool { return !pods.Active(pod) && !terminating(pod) })
			indexes := map[int]bool{}
			for _, pod := range running {
				indexes[indexOf(pod)] = true
			}
			status := s.current().Status
			if len(running) > int(parallelism) || len(running)+len(succeeded) > int(completions) || mode != "NonIndexed" && len(indexes) < len(running) ||
				int(status.Succeeded) > len(succeeded) || int(status.Failed) > len(failed) {
				t.Fatalf("%d pods run, %d have succeeded and %d failed; the status is %v", len(running), len(succeeded), len(failed), status)
			}
		}
		for range 200 {
			all := cache.Pods.All(s.State)
			switch event := chance.IntN(30); {
			case event == 0:
				s.Pass(time.Minute)
			case event == 1:
				s.edit(func(spec *batchv1.JobSpec) { spec.Suspend = new(chance.IntN(3) == 0) })
			case event > 11 || len(all) == 0:
				s.Move()
			default:
				switch pod := all[chance.IntN(len(all))]; {
				case pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil:
					s.Run(pod, true)
				case event < 5 && pod.DeletionTimestamp == nil:
					s.Delete(cache.RefOf(pod), "")
				case !pods.Finished(pod):
					end(pod, chance.Int32N(2))
				}
			}
		}
		s.edit(func(spec *batchv1.JobSpec) { spec.Suspend = new(false) })
		for range 2 * completions {
			s.Settle()
			s.Pass(lastDelay)
			for _, pod := range slices.DeleteFunc(cache.Pods.All(s.State), pods.Finished) {
				end(pod, 0)
			}
		}
		s.Settle()
		if status := s.current().Status; status.CompletionTime == nil || status.Succeeded != completions || len(succeeded) != int(completions) ||
			int(status.Failed) != len(failed) || slices.ContainsFunc(cache.Pods.All(s.State), tracked) {
			t.Fatalf("%d pods have succeeded and %d failed; the status is %v", len(succeeded), len(failed), status)
		}
	})
}

func TestIndexesAreASet(t *testing.T) {
	plantest.Seeds(t, 50, func(t *testing.T, chance *rand.Rand) {
		var set indexes
		want := map[int]bool{}
		for range 20 {
			index := chance.IntN(24)
			want[index], set = true, set.with(index)
			if read := parseIndexes(set.String(), 24); !slices.Equal(read, set) || set.count() != len(want) || set.shared(read) != len(want) {
				t.Fatalf("%v reads back as %v, and should hold %v", set, read, want)
			}
			for i := range 25 {
				if set.has(i) != want[i] || want[set.skip(i)] {
					t.Fatalf("%v is wrong about %d", set, i)
				}
			}
		}
	})
}
