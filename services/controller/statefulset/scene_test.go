package statefulset

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/controller/garbage"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

type scene struct {
	*plantest.World
	t   *testing.T
	set *appsv1.StatefulSet
}

func newScene(t *testing.T, spec string) *scene {
	s := &scene{World: plantest.New(t, Controller, garbage.Collector), t: t}
	s.Snapshot(
		cache.Resource{Name: cache.Pods.Resource, APIVersion: "v1", Kind: "Pod", Namespaced: true},
		cache.Resource{Name: cache.StatefulSets.Resource, APIVersion: "apps/v1", Kind: "StatefulSet", Namespaced: true})
	s.set = plantest.Put(s.World, &appsv1.StatefulSet{ObjectMeta: plantest.Meta("db"), Spec: appsv1.StatefulSetSpec{
		Selector: plantest.Selector(), Template: plantest.Template("v1"), ServiceName: "peers", RevisionHistoryLimit: new(int32(10)),
	}})
	s.edit(spec)
	return s
}

// serving returns a set whose pods are all ready.
func serving(t *testing.T, spec string) *scene {
	s := newScene(t, spec)
	s.converge()
	return s
}

func (s *scene) edit(spec string) {
	plantest.Edit(s.World, s.set, func(set *appsv1.StatefulSet) {
		if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &set.Spec); err != nil {
			s.t.Fatal(err)
		}
	})
}

func (s *scene) setImage(image string) {
	plantest.Edit(s.World, s.set, func(set *appsv1.StatefulSet) { set.Spec.Template = plantest.Template(image) })
}

func (s *scene) status() appsv1.StatefulSetStatus { return plantest.Current(s.World, s.set).Status }

// step is the agents' turn: terminating pods go, and the others become ready.
func (s *scene) step() (moved bool) {
	s.Settle()
	for _, pod := range cache.Pods.All(s.State) {
		switch {
		case pod.DeletionTimestamp != nil:
			s.Remove(cache.RefOf(pod))
		case !pods.Ready(pod) && !pods.Finished(pod):
			s.Run(pod, true)
		default:
			continue
		}
		moved = true
	}
	s.Settle()
	return moved
}

func (s *scene) converge() {
	for steps := 0; s.step(); steps++ {
		if steps == 100 {
			s.t.Fatal("the pods keep changing")
		}
	}
}

// expect takes "ORDINAL:IMAGE" for each pod, with "?" if it is not ready and "x" if it is terminating.
func (s *scene) expect(want string) {
	s.t.Helper()
	s.Settle()
	var got []string
	for _, pod := range cache.Pods.All(s.State) {
		mark := ""
		if pod.DeletionTimestamp != nil {
			mark = "x"
		} else if !pods.Ready(pod) {
			mark = "?"
		}
		got = append(got, fmt.Sprintf("%s:%s%s", strings.TrimPrefix(pod.Name, "db-"), pod.Spec.Containers[0].Image, mark))
	}
	plantest.Expect(s.t, "the pods", []string{strings.Join(got, " ")}, want)
}

func (s *scene) expectClaims(want ...string) {
	s.t.Helper()
	s.converge()
	var got []string
	for _, claim := range cache.PersistentVolumeClaims.All(s.State) {
		got = append(got, claim.Name)
	}
	plantest.Expect(s.t, "the claims", got, want...)
}

func (s *scene) pod(ordinal int) *corev1.Pod {
	pod, _ := cache.Pods.Get(s.State, "default", fmt.Sprint("db-", ordinal))
	return pod
}
