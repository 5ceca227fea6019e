package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

const (
	cores  = 4
	noRoom = "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod."
)

func addNode(w *plantest.World, name string) {
	plantest.Put(w, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		Allocatable: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cores, resource.DecimalSI), corev1.ResourcePods: resource.MustParse("500")},
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}})
}

func newWorld(t *testing.T, nodes ...string) *plantest.World {
	w := plantest.New(t, newScheduler())
	for _, name := range nodes {
		addNode(w, name)
	}
	return w
}

func newPod(name string, cpu int64) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: plantest.Meta(name), Spec: corev1.PodSpec{SchedulerName: corev1.DefaultSchedulerName, Containers: []corev1.Container{{
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cpu, resource.DecimalSI)}},
	}}}}
}

func expectEvents(t *testing.T, w *plantest.World, want ...string) {
	t.Helper()
	w.Settle()
	plantest.Expect(t, "the Events", w.Events(), want...)
}

func TestAPodSaysWhyItWaitsAndGoesWhenThereIsRoom(t *testing.T) {
	w := newWorld(t)
	first := plantest.Put(w, newPod("first", cores))
	expectEvents(t, w, "FailedScheduling: no nodes available to schedule pods")
	addNode(w, "node-1")
	expectEvents(t, w, "Scheduled: Successfully assigned default/first to node-1")

	const why = noRoom
	second := plantest.Put(w, newPod("second", 1))
	expectEvents(t, w, "FailedScheduling: "+why)
	if c := plantest.Current(w, second).Status.Conditions[0]; c.Type != corev1.PodScheduled || c.Reason != corev1.PodReasonUnschedulable || c.Message != why {
		t.Errorf("the condition is %v", c)
	}
	w.Delete(cache.RefOf(first), "")
	expectEvents(t, w)
	plantest.Edit(w, first, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	expectEvents(t, w, "Scheduled: Successfully assigned default/second to node-1")
}

func TestWhichPodsAreTakenAndInWhatOrder(t *testing.T) {
	w := newWorld(t, "node-1")
	gated, foreign, plain, urgent := newPod("gated", 0), newPod("foreign", 0), newPod("plain", cores), newPod("urgent", cores)
	gated.Spec.SchedulingGates, foreign.Spec.SchedulerName, urgent.Spec.Priority = []corev1.PodSchedulingGate{{Name: "wait"}}, "another", new(int32(1))
	for _, pod := range []*corev1.Pod{gated, foreign, plain, urgent} {
		plantest.Put(w, pod)
	}
	expectEvents(t, w, "Scheduled: Successfully assigned default/urgent to node-1", "FailedScheduling: "+noRoom)
	plantest.Edit(w, gated, func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil })
	expectEvents(t, w, "Scheduled: Successfully assigned default/gated to node-1")
}

func TestReplicasAreSpreadEvenOverUnevenNodesAndEachBindingNamesItsPod(t *testing.T) {
	w := newWorld(t, "node-1", "node-2")
	large := newPod("large", cores-1)
	large.Spec.NodeName = "node-1"
	plantest.Put(w, large)
	causes := map[cache.Ref]cache.Stamp{}
	for i := range 2*batch + 2 {
		pod := newPod(fmt.Sprint("web-", i), 0)
		pod.OwnerReferences = []metav1.OwnerReference{{UID: "web", Controller: new(true)}}
		ref := cache.RefOf(plantest.Put(w, pod))
		causes[ref] = w.State.Stamp(ref)
	}
	w.Settle()
	for _, write := range w.Writes() {
		if write.Cause != causes[write.Ref] {
			t.Fatalf("%v has the cause %v, want %v", write, write.Cause, causes[write.Ref])
		}
	}
	placed := map[string]int{}
	for _, pod := range cache.Pods.OwnedBy(w.State, "web") {
		placed[pod.Spec.NodeName]++
	}
	if placed["node-1"] != batch+1 || placed["node-2"] != batch+1 {
		t.Errorf("the replicas are on %v", placed)
	}
}

func TestPodsWhoseBindingsAreRefusedSaySoAndHoldUpNoOther(t *testing.T) {
	w := newWorld(t, "node-1")
	w.Admit = func(write client.Write) error {
		if _, binds := write.Object.(*corev1.Binding); binds && write.Name != "later" {
			return errors.New("a policy forbids it")
		}
		return nil
	}
	for i := range batch + retries + 1 {
		plantest.Put(w, newPod(fmt.Sprint("barred-", i), 0))
	}
	w.Pass(time.Second)
	later := plantest.Put(w, newPod("later", 0))
	if w.Settle(); plantest.Current(w, later).Spec.NodeName == "" {
		t.Fatal("the later pod has no node")
	}
	barred, _ := cache.Pods.Get(w.State, "default", "barred-0")
	if c := barred.Status.Conditions; len(c) != 1 || c[0].Reason != corev1.PodReasonSchedulerError || c[0].Message != "Binding rejected: a policy forbids it" {
		t.Errorf("the conditions are %v", c)
	}
	w.Admit = nil
	w.Pass(time.Second)
	if slices.ContainsFunc(cache.Pods.All(w.State), waiting) {
		t.Error("a pod still waits once the policy has gone")
	}
}

func TestNoRoomIsGivenTwiceOrLeftUnused(t *testing.T) {
	plantest.Seeds(t, 100, func(t *testing.T, chance *rand.Rand) {
		w := newWorld(t, "node-0", "node-1")
		w.Chance = chance
		cpuOf := func(pod *corev1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().Value() }
		// used counts the pods that one of a priority cannot preempt.
		used := func(node string, priority int32) (sum int64) {
			for _, pod := range cache.Pods.All(w.State) {
				if pod.Spec.NodeName == node && *pod.Spec.Priority >= priority {
					sum += cpuOf(pod)
				}
			}
			return sum
		}
		w.Check = func() {
			for _, node := range cache.Nodes.All(w.State) {
				if used(node.Name, 0) > cores {
					t.Fatalf("%s has given %d of its %d cores", node.Name, used(node.Name, 0), cores)
				}
			}
		}
		for range 150 {
			pod, node := cache.Pods.Ref("default", fmt.Sprint("pod-", chance.IntN(12))), cache.Nodes.Ref("", fmt.Sprint("node-", chance.IntN(3)))
			switch event := chance.IntN(12); {
			case event < 4 && w.State.Get(pod) == nil:
				plantest.Put(w, ranked(pod.Name, 1+chance.Int64N(3), chance.Int32N(3), ""))
			case event < 2:
				w.Remove(pod)
			case event == 4 && w.State.Get(node) == nil:
				addNode(w, node.Name)
			case event == 4:
				w.Remove(node)
			case event == 6 && w.State.Get(pod) != nil:
				// A report of its status, which changes nothing that a choice depends on.
				plantest.Edit(w, w.State.Get(pod).(*corev1.Pod), func(pod *corev1.Pod) { pod.Status.Message += "." })
			case event == 5:
				w.Snapshot()
			default:
				w.Move()
			}
		}
		settleAndStopVictims(w)
		for _, pod := range cache.Pods.All(w.State) {
			for _, node := range cache.Nodes.All(w.State) {
				if pod.Spec.NodeName == "" && used(node.Name, *pod.Spec.Priority)+cpuOf(pod) <= cores {
					t.Fatalf("%s waits, and would fit on %s", pod.Name, node.Name)
				}
			}
		}
	})
}

func TestAPodLeavesTheQueueHoweverItsPlaceInItHasChanged(t *testing.T) {
	controller := newScheduler()
	w := plantest.New(t, controller)
	addNode(w, "node-1")
	plantest.Put(w, ranked("lesser", cores, 0, "node-1"))
	plantest.Put(w, ranked("greater", cores, 1, ""))
	w.Settle()
	settleAndStopVictims(w)
	// With a pod still waiting, any change to a node would call for a plan.
	if keys := controller.Keys(nil, cache.Change{Ref: cache.Ref{Resource: cache.Nodes.Resource}}); len(keys) > 0 {
		t.Error("a pod that was nominated and then bound is still waiting")
	}
}
