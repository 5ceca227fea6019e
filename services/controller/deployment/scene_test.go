package deployment

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/controller/replicaset"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// scene is one Deployment, with its controller and that of ReplicaSets. The test plays the nodes.
type scene struct {
	*plantest.World
	t      *testing.T
	stored *appsv1.Deployment
}

func rolling(surge, unavailable string) appsv1.DeploymentStrategy {
	return appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.Parse(surge)), MaxUnavailable: new(intstr.Parse(unavailable)),
	}}
}

var recreate = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}

func web(replicas int, strategy appsv1.DeploymentStrategy) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: plantest.Meta("web"), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(replicas)), Strategy: strategy, RevisionHistoryLimit: new(int32(10)), ProgressDeadlineSeconds: new(int32(600)),
		Selector: &metav1.LabelSelector{MatchLabels: plantest.Labels("app=web")},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: plantest.Labels("app=web")},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "v1"}}},
		},
	}}
}

func newScene(t *testing.T, d *appsv1.Deployment) *scene {
	w := plantest.New(t, Controller, replicaset.Controller)
	return &scene{w, t, plantest.Put(w, d)}
}

// serving returns a scene in which every replica of v1 is ready.
func serving(t *testing.T, replicas int, strategy appsv1.DeploymentStrategy) *scene {
	s := newScene(t, web(replicas, strategy))
	s.finish()
	s.Events()
	return s
}

func (s *scene) deployment() *appsv1.Deployment { return plantest.Current(s.World, s.stored) }

func (s *scene) edit(change func(*appsv1.DeploymentSpec)) {
	plantest.Edit(s.World, s.stored, func(d *appsv1.Deployment) { change(&d.Spec) })
}

func (s *scene) setImage(image string) {
	s.edit(func(spec *appsv1.DeploymentSpec) { spec.Template.Spec.Containers[0].Image = image })
}

func (s *scene) scaleTo(replicas int) {
	s.edit(func(spec *appsv1.DeploymentSpec) { spec.Replicas = new(int32(replicas)) })
}

func (s *scene) pause(paused bool) {
	s.edit(func(spec *appsv1.DeploymentSpec) { spec.Paused = paused })
}

func (s *scene) pods(matching func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(cache.Pods.All(s.State), func(pod *corev1.Pod) bool { return !matching(pod) })
}

func imageOf(pod *corev1.Pod) string { return pod.Spec.Containers[0].Image }

func starting(pod *corev1.Pod) bool {
	return pods.Active(pod) && !pods.Ready(pod) && imageOf(pod) != "broken"
}
func stopping(pod *corev1.Pod) bool  { return pod.DeletionTimestamp != nil }
func available(pod *corev1.Pod) bool { return pods.Active(pod) && pods.Ready(pod) }

// start has the pods that are starting become ready, and reports whether there were any.
func (s *scene) start() bool {
	s.Settle()
	found := s.pods(starting)
	for _, pod := range found {
		s.Run(pod, true)
	}
	return len(found) > 0
}

// stop has the pods that are terminating go, and reports whether there were any.
func (s *scene) stop() bool {
	s.Settle()
	found := s.pods(stopping)
	for _, pod := range found {
		s.Remove(cache.RefOf(pod))
	}
	return len(found) > 0
}

// finish plays the nodes until they have nothing more to do.
func (s *scene) finish() {
	for rounds := 0; s.stop() || s.start(); rounds++ {
		if rounds == 200 {
			s.t.Fatal("pods keep coming and going")
		}
	}
}

// sets returns the ReplicaSets by revision.
func (s *scene) sets() []*appsv1.ReplicaSet {
	sets := cache.ReplicaSets.All(s.State)
	slices.SortFunc(sets, func(a, b *appsv1.ReplicaSet) int { return int(revisionOf(a) - revisionOf(b)) })
	return sets
}

// expect settles, and compares with each set's image and its available and desired replicas.
func (s *scene) expect(want string) {
	s.t.Helper()
	s.Settle()
	var got []string
	for _, set := range s.sets() {
		got = append(got, fmt.Sprintf("%s %d/%d", set.Spec.Template.Spec.Containers[0].Image, set.Status.AvailableReplicas, *set.Spec.Replicas))
	}
	plantest.Expect(s.t, "the sets", []string{strings.Join(got, ", ")}, want)
}

func (s *scene) expectConditions(want ...string) {
	s.t.Helper()
	s.Settle()
	var got []string
	for _, c := range s.deployment().Status.Conditions {
		got = append(got, fmt.Sprintf("%s=%s %s", c.Type, c.Status, c.Reason))
	}
	plantest.Expect(s.t, "the conditions", got, want...)
}

// rolledOut is the test of `kubectl rollout status`.
func (s *scene) rolledOut() bool {
	d := s.deployment()
	return d.Status.ObservedGeneration >= d.Generation && d.Status.UpdatedReplicas >= *d.Spec.Replicas &&
		d.Status.Replicas <= d.Status.UpdatedReplicas && d.Status.AvailableReplicas >= d.Status.UpdatedReplicas
}
