package mirrors

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/node-agent/docker"
)

var (
	host = netip.MustParseAddr("172.30.0.2")
	own  = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "one", UID: "node"}}
)

// run is a container that started at one second, and last ended at another, if that is not 0.
func run(id string, started, finished int64, restarts int32) docker.Service {
	s := docker.Service{ID: id, Role: "scheduler", Running: finished < started, StartedAt: time.Unix(started, 5), Restarts: restarts}
	if finished != 0 {
		s.FinishedAt = time.Unix(finished, 0)
	}
	return s
}

func storedMirror(l life) *corev1.Pod {
	original := l.pod(own.Name, host)
	pod := mirrorOf(original, own, time.Time{})
	pod.Status = original.Status
	return pod
}

func TestRestartsAreCountedWhoeverMakesThem(t *testing.T) {
	type looks = []docker.Service
	crashed := run("a", 10, 20, 0)
	crashed.ExitCode, crashed.Restarting = 3, true
	for name, c := range map[string]struct {
		looks looks
		codes map[string]int32
		want  string
	}{
		"none":                            {looks{run("a", 10, 0, 0), run("a", 10, 0, 0)}, nil, "0"},
		"one that an event told of":       {looks{run("a", 10, 0, 0), run("a", 21, 20, 1)}, map[string]int32{"a": 2}, "1 Error 2"},
		"one whose end was seen":          {looks{run("a", 10, 0, 0), crashed, run("a", 21, 20, 1), run("a", 21, 20, 1)}, nil, "1 Error 3"},
		"several that nobody saw":         {looks{run("a", 10, 0, 0), run("a", 41, 40, 3)}, nil, "3 Unknown 255"},
		"one that resets the engine's":    {looks{run("a", 21, 20, 2), run("a", 31, 30, 0)}, map[string]int32{"a": 0}, "3 Completed 0"},
		"one from before the first look":  {looks{run("a", 21, 20, 0)}, nil, "1 Unknown 255"},
		"a new container starts from nil": {looks{run("a", 21, 20, 2), run("b", 30, 0, 0)}, nil, "0"},
	} {
		// An agent that restarts between the looks has only the stored mirror to go by.
		for _, forgets := range []bool{false, true} {
			var l life
			for _, seen := range c.looks {
				if l = l.next(seen, c.codes); forgets {
					l = recall(storedMirror(l))
				}
			}
			got := fmt.Sprint(l.restarts)
			if l.previous != nil {
				got = fmt.Sprint(got, " ", l.previous.Reason, " ", l.previous.ExitCode)
			}
			if got != c.want {
				t.Errorf("%s (forgets: %t): got %q, want %q", name, forgets, got, c.want)
			}
		}
	}
}

func TestPlan(t *testing.T) {
	l := life{Service: run("a", 10, 0, 0)}
	const name = "pods/kube-system/kube-scheduler-one"
	for about, c := range map[string]struct {
		edit func(*corev1.Pod)
		want string
	}{
		"a true mirror":        {func(*corev1.Pod) {}, "[]"},
		"a wrong status":       {func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, "[update " + name + "/status]"},
		"of another container": {func(p *corev1.Pod) { p.Annotations[corev1.MirrorPodAnnotationKey] = "b" }, "[delete " + name + "]"},
		"of an earlier Node":   {func(p *corev1.Pod) { p.OwnerReferences[0].UID = "earlier" }, "[delete " + name + "]"},
		"being deleted": {func(p *corev1.Pod) {
			p.DeletionTimestamp, p.DeletionGracePeriodSeconds = &metav1.Time{}, new(int64(30))
		}, "[delete " + name + "]"},
		"held by a finalizer":    {func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }, "[]"},
		"in another namespace":   {func(p *corev1.Pod) { p.Namespace = "shop" }, "[create " + name + " delete pods/shop/kube-scheduler-one]"},
		"a user's pod is spared": {func(p *corev1.Pod) { p.Annotations = nil }, "[create " + name + "]"},
	} {
		var s cache.State
		pod := storedMirror(l)
		c.edit(pod)
		s.Set(cache.RefOf(pod), pod, cache.Stamp{})
		if got := fmt.Sprint(plan(&s, own, []*corev1.Pod{l.pod(own.Name, host)}, time.Time{})); got != c.want {
			t.Errorf("%s: got %s, want %s", about, got, c.want)
		}
	}
}
