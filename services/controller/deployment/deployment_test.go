package deployment

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

const (
	isAvailable = "Available=True MinimumReplicasAvailable"
	unavailable = "Available=False MinimumReplicasUnavailable"
	isComplete  = "Progressing=True NewReplicaSetAvailable"
	progressing = "Progressing=True ReplicaSetUpdated"
)

func TestADeploymentBecomesASetAndPods(t *testing.T) {
	s := newScene(t, web(2, rolling("25%", "25%")))
	s.expect("v1 0/2")
	s.expectConditions(unavailable, progressing)
	set := s.sets()[0]
	hash := set.Labels[hashKey]
	if set.Name != "web-"+hash || set.Spec.Selector.MatchLabels[hashKey] != hash || !metav1.IsControlledBy(set, s.stored) {
		t.Errorf("the set is %v", set)
	}
	for _, pod := range cache.Pods.All(s.State) {
		if pod.Labels[hashKey] != hash || !metav1.IsControlledBy(pod, set) {
			t.Errorf("a pod has %v", pod.ObjectMeta)
		}
	}
	plantest.Expect(t, "the first Event", s.Events()[:1], "ScalingReplicaSet: Scaled up replica set "+set.Name+" from 0 to 2")
	s.start()
	s.expect("v1 2/2")
	s.expectConditions(isAvailable, isComplete)
}

func TestARollingUpdate(t *testing.T) {
	s := serving(t, 3, rolling("1", "0"))
	s.setImage("v2")
	s.expect("v1 3/3, v2 0/1")
	s.expectConditions(isAvailable, progressing)
	s.start()
	s.expect("v1 2/2, v2 1/2")
	s.start()
	s.expect("v1 1/1, v2 2/3")
	s.start()
	s.expect("v1 0/0, v2 3/3")
	s.expectConditions(isAvailable, isComplete)
	if revision := s.deployment().Annotations[revisionKey]; revision != "2" {
		t.Errorf("the revision is %q", revision)
	}
}

func TestTheFirstMoveUsesAllTheRoom(t *testing.T) {
	for _, c := range []struct {
		replicas                 int
		surge, unavailable, want string
	}{
		{1, "25%", "25%", "v1 1/1, v2 0/1"},
		{10, "25%", "25%", "v1 8/8, v2 0/5"},
		{3, "0", "1", "v1 2/2, v2 0/1"},
		{3, "0%", "10%", "v1 2/2, v2 0/1"},
		{3, "100%", "0", "v1 3/3, v2 0/3"},
		{3, "0", "100%", "v1 0/0, v2 0/3"},
		{3, "2147483647", "0", "v1 3/3, v2 0/3"},
		{0, "25%", "25%", "v1 0/0, v2 0/0"},
	} {
		t.Run(fmt.Sprint(c.replicas, " +", c.surge, " -", c.unavailable), func(t *testing.T) {
			s := serving(t, c.replicas, rolling(c.surge, c.unavailable))
			s.setImage("v2")
			s.expect(c.want)
		})
	}
}

func TestABrokenTemplateStallsAndIsUndone(t *testing.T) {
	s := serving(t, 4, rolling("1", "1"))
	s.setImage("broken")
	s.finish()
	s.expect("v1 3/3, broken 0/2")
	s.Pass(599 * time.Second)
	s.expectConditions(isAvailable, progressing)
	s.Pass(2 * time.Second)
	s.expectConditions(isAvailable, "Progressing=False ProgressDeadlineExceeded")

	s.setImage("v1")
	s.finish()
	s.expect("broken 0/0, v1 4/4")
	s.expectConditions(isAvailable, isComplete)
	if got := s.sets()[1].Annotations; got[revisionKey] != "3" || got[historyKey] != "1" {
		t.Errorf("the set that was rolled back to has %v", got)
	}
}

func TestPodsThatNeverServedDoNotBlockTheirRepair(t *testing.T) {
	d := web(2, rolling("1", "0"))
	d.Spec.Template.Spec.Containers[0].Image = "broken"
	s := newScene(t, d)
	s.finish()
	s.setImage("v2")
	s.finish()
	s.expect("broken 0/0, v2 2/2")
}

func TestRecreateWaitsForTheLastOldPodToStop(t *testing.T) {
	s := serving(t, 2, recreate)
	s.setImage("v2")
	s.expect("v1 0/0")
	s.Remove(cache.RefOf(s.pods(stopping)[0]))
	s.expect("v1 0/0")
	s.stop()
	s.expect("v1 0/0, v2 0/2")
}

func TestScalingDuringARolloutKeepsTheProportions(t *testing.T) {
	s := serving(t, 10, rolling("3", "2"))
	s.setImage("broken")
	s.expect("v1 8/8, broken 0/5")
	s.scaleTo(15)
	s.expect("v1 8/11, broken 0/7")
	s.scaleTo(0)
	s.expect("v1 0/0, broken 0/0")
}

func TestAPausedDeploymentScalesButDoesNotRoll(t *testing.T) {
	s := serving(t, 2, rolling("1", "0"))
	s.pause(true)
	s.setImage("v2")
	s.scaleTo(3)
	s.finish()
	s.Pass(time.Hour)
	s.expect("v1 3/3")
	s.expectConditions(isAvailable, "Progressing=Unknown DeploymentPaused")
	s.pause(false)
	s.finish()
	s.expect("v1 0/0, v2 3/3")
}

func TestMinReadySecondsPacesARollout(t *testing.T) {
	s := serving(t, 1, rolling("1", "0"))
	s.edit(func(spec *appsv1.DeploymentSpec) {
		spec.MinReadySeconds, spec.Template.Spec.Containers[0].Image = 10, "v2"
	})
	s.finish()
	s.Pass(9 * time.Second)
	s.expect("v1 1/1, v2 0/1")
	s.Pass(time.Second)
	s.expect("v1 0/0, v2 1/1")
}

func TestHistoryIsCutToItsLimit(t *testing.T) {
	s := serving(t, 1, rolling("1", "0"))
	s.edit(func(spec *appsv1.DeploymentSpec) { spec.RevisionHistoryLimit = new(int32(1)) })
	for _, image := range []string{"v2", "v3", "v4"} {
		s.setImage(image)
		s.finish()
	}
	s.expect("v3 0/0, v4 1/1")
}

func TestLosingAPodIsNotARollout(t *testing.T) {
	s := serving(t, 2, rolling("1", "0"))
	s.Remove(cache.RefOf(s.pods(available)[0]))
	s.Pass(time.Hour)
	s.expect("v1 1/2")
	s.expectConditions(unavailable, isComplete)
}

func TestAnOrphanedSetIsAdoptedWithItsPods(t *testing.T) {
	s := serving(t, 2, rolling("1", "0"))
	s.Remove(cache.RefOf(s.stored))
	plantest.Edit(s.World, s.sets()[0], func(set *appsv1.ReplicaSet) { set.OwnerReferences = nil })
	s.stored = plantest.Put(s.World, web(2, rolling("1", "0")))
	s.expect("v1 2/2")
	if !metav1.IsControlledBy(s.sets()[0], s.stored) {
		t.Errorf("the set's owners are %v", s.sets()[0].OwnerReferences)
	}
}

func TestANameThatIsTakenIsAvoided(t *testing.T) {
	s := serving(t, 1, rolling("1", "0"))
	s.Remove(cache.RefOf(s.stored))
	s.stored = plantest.Put(s.World, web(1, rolling("1", "0")))
	s.Settle()
	if owned := cache.ReplicaSets.OwnedBy(s.State, s.stored.UID); len(owned) != 1 || len(s.sets()) != 2 || *s.deployment().Status.CollisionCount != 1 {
		t.Errorf("it owns %d of %d sets, with the status %v", len(owned), len(s.sets()), s.deployment().Status)
	}
}

func TestARefusalShowsOnTheDeploymentUntilItEnds(t *testing.T) {
	for resource, want := range map[string][]string{
		cache.ReplicaSets.Resource: {"Progressing=False ReplicaSetCreateError"},
		cache.Pods.Resource:        {unavailable, "Progressing=True NewReplicaSetCreated", "ReplicaFailure=True FailedCreate"},
	} {
		t.Run(resource, func(t *testing.T) {
			s := newScene(t, web(2, rolling("1", "0")))
			s.Admit = func(w client.Write) error {
				if w.Resource == resource {
					return errors.New("over quota")
				}
				return nil
			}
			s.expectConditions(want...)
			if events := s.Events(); !slices.ContainsFunc(events, func(e string) bool { return strings.HasSuffix(e, "over quota") }) {
				t.Errorf("no Event gives the reason: %q", events)
			}
			s.Admit = nil
			s.Pass(time.Second)
			s.finish()
			s.expect("v1 2/2")
			if conditions := s.deployment().Status.Conditions; len(conditions) != 2 || find(&s.deployment().Status, appsv1.DeploymentProgressing).Reason != reasonComplete {
				t.Errorf("afterwards the conditions are %v", conditions)
			}
		})
	}
}
