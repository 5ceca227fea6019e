package replicaset

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func newSet(name string, replicas int32) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{ObjectMeta: plantest.Meta(name), Spec: appsv1.ReplicaSetSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: plantest.Labels("app=web")},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: plantest.Labels("app=web")}},
	}}
}

func settled(t *testing.T, replicas int32) (*plantest.World, *appsv1.ReplicaSet) {
	w := plantest.New(t, Controller)
	set := plantest.Put(w, newSet("web", replicas))
	w.Settle()
	return w, set
}

func activePods(w *plantest.World, set *appsv1.ReplicaSet) []*corev1.Pod {
	return slices.DeleteFunc(cache.Pods.OwnedBy(w.State, set.UID), func(pod *corev1.Pod) bool { return !pods.Active(pod) })
}

func scale(w *plantest.World, set *appsv1.ReplicaSet, replicas int32) {
	plantest.Edit(w, set, func(set *appsv1.ReplicaSet) { set.Spec.Replicas = &replicas })
}

func TestEachPodIsCreatedOnceAndAnnounced(t *testing.T) {
	w, set := settled(t, 2*pods.Batch+1)
	var want []string
	for _, pod := range activePods(w, set) {
		want = append(want, "SuccessfulCreate: Created pod: "+pod.Name)
	}
	plantest.Expect(t, "the Events", slices.Sorted(slices.Values(w.Events())), want...)
	if status := plantest.Current(w, set).Status; len(want) != 2*pods.Batch+1 || status.Replicas != 2*pods.Batch+1 {
		t.Errorf("there are %d pods, and the status is %v", len(want), status)
	}
}

func TestAPodsNameIsAHostName(t *testing.T) {
	w := plantest.New(t, Controller)
	set := plantest.Put(w, newSet(strings.Repeat("long-", 40)+"name", 3))
	w.Settle()
	found := activePods(w, set)
	if len(found) != 3 || slices.ContainsFunc(found, func(pod *corev1.Pod) bool { return validation.IsDNS1123Label(pod.Name) != nil }) {
		t.Errorf("the pods are %v", found)
	}
}

func TestALostPodIsReplaced(t *testing.T) {
	for name, lose := range map[string]func(*plantest.World, *corev1.Pod){
		"gone":        func(w *plantest.World, pod *corev1.Pod) { w.Remove(cache.RefOf(pod)) },
		"terminating": func(w *plantest.World, pod *corev1.Pod) { w.Delete(cache.RefOf(pod), "") },
		"failed": func(w *plantest.World, pod *corev1.Pod) {
			plantest.Edit(w, pod, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
		},
		"relabelled": func(w *plantest.World, pod *corev1.Pod) {
			plantest.Edit(w, pod, func(pod *corev1.Pod) { pod.Labels["app"] = "debugged" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, set := settled(t, 1)
			lost := w.Run(activePods(w, set)[0], true)
			lose(w, lost)
			w.Settle()
			if now := activePods(w, set); len(now) != 1 || now[0].UID == lost.UID {
				t.Errorf("the set has %v", now)
			}
		})
	}
}

func TestOnlyMatchingOrphansOfTheNamespaceAreAdopted(t *testing.T) {
	w := plantest.New(t, Controller)
	plantest.Put(w, &corev1.Pod{ObjectMeta: plantest.Meta("orphan", "app=web")})
	plantest.Put(w, &corev1.Pod{ObjectMeta: plantest.Meta("other", "app=db")})
	elsewhere, taken := plantest.Meta("elsewhere", "app=web"), plantest.Meta("taken", "app=web")
	elsewhere.Namespace, taken.OwnerReferences = "team", []metav1.OwnerReference{{Kind: "Job", Name: "web", UID: "job", Controller: new(true)}}
	plantest.Put(w, &corev1.Pod{ObjectMeta: elsewhere})
	plantest.Put(w, &corev1.Pod{ObjectMeta: taken})
	set := plantest.Put(w, newSet("web", 1))
	w.Settle()
	if owned := activePods(w, set); len(owned) != 1 || owned[0].Name != "orphan" || len(cache.Pods.All(w.State)) != 4 {
		t.Errorf("the set has %v", owned)
	}
}

func TestTheLeastUsefulPodsGoFirst(t *testing.T) {
	now := time.Unix(1000, 0)
	pod := func(name, node string, phase corev1.PodPhase, readyFor int, cost string) *corev1.Pod {
		p := &corev1.Pod{ObjectMeta: plantest.Meta(name), Spec: corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Phase: phase}}
		p.Annotations = map[string]string{corev1.PodDeletionCost: cost}
		if readyFor > 0 {
			since := metav1.NewTime(now.Add(-time.Duration(readyFor) * time.Second))
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: since}}
		}
		return p
	}
	all := []*corev1.Pod{
		pod("unscheduled", "", corev1.PodPending, 0, "100"),
		pod("pending", "a", corev1.PodPending, 0, ""),
		pod("not ready", "a", corev1.PodRunning, 0, ""),
		pod("not yet available", "a", corev1.PodRunning, 5, ""),
		pod("cheap", "a", corev1.PodRunning, 90, "-1"),
		pod("on the crowded node", "b", corev1.PodRunning, 70, ""),
		pod("younger", "a", corev1.PodRunning, 20, ""),
		pod("older", "b", corev1.PodRunning, 80, ""),
	}
	set := newSet("web", 0)
	set.Spec.MinReadySeconds = 10
	plantest.Seeds(t, 10, func(t *testing.T, chance *rand.Rand) {
		shuffled := slices.Clone(all)
		chance.Shuffle(len(all), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		for i, got := range leastUseful(set, shuffled, len(all), now) {
			if got != all[i] {
				t.Fatalf("number %d is %q, want %q", i+1, got.Name, all[i].Name)
			}
		}
	})
}

func TestARefusedPodIsTriedAloneAndReportedAlike(t *testing.T) {
	w := plantest.New(t, Controller)
	attempts := 0
	w.Admit = func(write client.Write) error {
		if write.Resource != cache.Pods.Resource {
			return nil
		}
		attempts++
		return fmt.Errorf("pods %q is forbidden: %w", write.Name, errors.ErrUnsupported)
	}
	set := plantest.Put(w, newSet("web", 50))
	w.Settle()
	w.Events()
	attempts = 0
	w.Pass(time.Second)
	plantest.Expect(t, "the Events", w.Events(), `FailedCreate: Error creating: pods "web-" is forbidden: unsupported operation`)
	if attempts != 1 {
		t.Errorf("it tried %d pods", attempts)
	}
	w.Admit = nil
	w.Pass(time.Second)
	if status := plantest.Current(w, set).Status; status.Replicas != 50 || len(status.Conditions) > 0 {
		t.Errorf("afterwards the status is %v", status)
	}
}

func TestSetsWithOneSelectorEachGetTheirReplicas(t *testing.T) {
	plantest.Seeds(t, 100, func(t *testing.T, chance *rand.Rand) {
		w := plantest.New(t, Controller)
		w.Chance = chance
		sets := []*appsv1.ReplicaSet{plantest.Put(w, newSet("one", 2)), plantest.Put(w, newSet("two", 2))}
		for i := range 100 {
			switch all, event := cache.Pods.All(w.State), chance.IntN(20); {
			case event == 0:
				scale(w, sets[chance.IntN(2)], chance.Int32N(6))
			case event == 1:
				plantest.Put(w, &corev1.Pod{ObjectMeta: plantest.Meta(fmt.Sprint("stray-", i), "app=web")})
			case event == 2 && len(all) > 0:
				w.Delete(cache.RefOf(all[chance.IntN(len(all))]), "")
			case event < 6 && len(all) > 0:
				w.Run(all[chance.IntN(len(all))], chance.IntN(2) == 0)
			default:
				w.Move()
			}
		}
		w.Settle()
		for _, set := range sets {
			set, active := plantest.Current(w, set), activePods(w, set)
			ready := slices.DeleteFunc(slices.Clone(active), func(pod *corev1.Pod) bool { return !pods.Ready(pod) })
			if want := *set.Spec.Replicas; len(active) != int(want) || set.Status.Replicas != want || int(set.Status.ReadyReplicas) != len(ready) {
				t.Fatalf("%s wants %d and has %d, %d ready; its status is %v", set.Name, want, len(active), len(ready), set.Status)
			}
		}
	})
}

func TestAReplicationControllerIsKeptAlike(t *testing.T) {
	w := plantest.New(t, Replication)
	rc := plantest.Put(w, &corev1.ReplicationController{ObjectMeta: plantest.Meta("web"), Spec: corev1.ReplicationControllerSpec{
		Replicas: new(int32(3)), Selector: plantest.Labels("app=web"), Template: new(plantest.Template("v1")),
	}})
	w.Run(plantest.Put(w, &corev1.Pod{ObjectMeta: plantest.Meta("orphan", "app=web")}), true)
	w.Admit = func(write client.Write) error {
		if strings.HasPrefix(write.String(), "create pods") {
			return errors.ErrUnsupported
		}
		return nil
	}
	if w.Settle(); plantest.Current(w, rc).Status.Conditions[0].Type != corev1.ReplicationControllerReplicaFailure {
		t.Errorf("the status is %v", plantest.Current(w, rc).Status)
	}
	w.Admit = nil
	w.Pass(time.Second)
	owned := cache.Pods.OwnedBy(w.State, rc.UID)
	if status := plantest.Current(w, rc).Status; len(owned) != 3 || owned[0].OwnerReferences[0].Kind != "ReplicationController" ||
		status.Replicas != 3 || status.ReadyReplicas != 1 || len(status.Conditions) > 0 {
		t.Errorf("it has %d pods, and the status is %v", len(owned), status)
	}
}
