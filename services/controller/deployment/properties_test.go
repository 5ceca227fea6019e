package deployment

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

var images = []string{"v1", "v2", "v3", "broken"}

// drift lets the controllers and the nodes make some moves, in any order.
func (s *scene) drift() {
	for range s.Chance.IntN(80) {
		if s.Chance.IntN(5) > 0 {
			s.Move()
		} else if found := s.pods(starting); len(found) > 0 && s.Chance.IntN(2) == 0 {
			s.Run(found[s.Chance.IntN(len(found))], true)
		} else if found := s.pods(stopping); len(found) > 0 {
			s.Remove(cache.RefOf(found[s.Chance.IntN(len(found))]))
		}
	}
}

func (s *scene) expectToReach(image string) {
	s.t.Helper()
	s.setImage(image)
	s.drift()
	s.finish()
	all, want := cache.Pods.All(s.State), int(*s.deployment().Spec.Replicas)
	if len(all) != want || slices.ContainsFunc(all, func(pod *corev1.Pod) bool { return imageOf(pod) != image }) || !s.rolledOut() {
		s.t.Fatalf("want %d pods of %s; there are %d pods, and the status is %v", want, image, len(all), s.deployment().Status)
	}
	s.expectConditions(isAvailable, isComplete)
}

func TestARolloutKeepsItsBoundsWhateverTheOrder(t *testing.T) {
	plantest.Seeds(t, 150, func(t *testing.T, chance *rand.Rand) {
		replicas, surge, unavailable := 1+chance.IntN(6), chance.IntN(3), chance.IntN(3)
		if surge+unavailable == 0 {
			surge = 1
		}
		s := serving(t, replicas, rolling(fmt.Sprint(surge), fmt.Sprint(unavailable)))
		s.Chance = chance
		s.Check = func() {
			if n := len(s.pods(pods.Active)); n > replicas+surge {
				t.Fatalf("%d pods, with %d replicas and a surge of %d", n, replicas, surge)
			}
			if n := len(s.pods(available)); n < replicas-unavailable {
				t.Fatalf("%d pods are available, of %d replicas that can spare %d", n, replicas, unavailable)
			}
			image := s.deployment().Spec.Template.Spec.Containers[0].Image
			if n := len(s.pods(func(pod *corev1.Pod) bool { return available(pod) && imageOf(pod) == image })); s.rolledOut() && n < replicas {
				t.Fatalf("kubectl would call it rolled out with %d of %d pods of %s", n, replicas, image)
			}
		}
		for range 5 {
			s.setImage(images[chance.IntN(len(images))])
			s.drift()
		}
		s.expectToReach(images[chance.IntN(3)])
	})
}

func TestRecreateNeverRunsTwoTemplates(t *testing.T) {
	plantest.Seeds(t, 60, func(t *testing.T, chance *rand.Rand) {
		s := serving(t, 1+chance.IntN(4), recreate)
		s.Chance = chance
		s.Check = func() {
			all := cache.Pods.All(s.State)
			if slices.ContainsFunc(all, func(pod *corev1.Pod) bool { return imageOf(pod) != imageOf(all[0]) }) {
				t.Fatal("pods of two templates exist at once")
			}
		}
		for range 5 {
			s.setImage(images[chance.IntN(len(images))])
			s.drift()
		}
		s.expectToReach("v2")
	})
}

func TestAnyHistoryConverges(t *testing.T) {
	plantest.Seeds(t, 150, func(t *testing.T, chance *rand.Rand) {
		strategies := []appsv1.DeploymentStrategy{rolling("25%", "25%"), rolling("0", "1"), rolling("2", "0"), recreate}
		s := newScene(t, web(chance.IntN(6), strategies[chance.IntN(len(strategies))]))
		s.Chance = chance
		for range 8 {
			all, sets := cache.Pods.All(s.State), s.sets()
			switch event := chance.IntN(9); {
			case event == 0:
				s.scaleTo(chance.IntN(8))
			case event == 1:
				s.pause(!s.deployment().Spec.Paused)
			case event == 2:
				s.edit(func(spec *appsv1.DeploymentSpec) { spec.Strategy = strategies[chance.IntN(len(strategies))] })
			case event == 3 && len(all) > 0:
				s.Delete(cache.RefOf(all[chance.IntN(len(all))]), "")
			case event == 4 && len(all) > 0:
				s.Run(all[chance.IntN(len(all))], false)
			case event == 5 && len(sets) > 0:
				plantest.Edit(s.World, sets[chance.IntN(len(sets))], func(set *appsv1.ReplicaSet) { set.Spec.Replicas = new(chance.Int32N(8)) })
			default:
				s.setImage(images[chance.IntN(len(images))])
			}
			s.drift()
		}
		s.pause(false)
		s.expectToReach("v2")
	})
}
