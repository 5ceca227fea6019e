package faults

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/e2e/cluster"
)

// calm is how long clients get between two rounds, once writes work again.
const calm = 500 * time.Millisecond

func TestFaults(t *testing.T) {
	s := newStack(t)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), strconv.Itoa(rand.IntN(1e9))), 10, 64)
	s.Check(err)
	t.Logf("SEED=%d", seed)
	app := s.deployApplication()
	s.Deploy(cluster.Deployment("tide", 1))
	run := s.startClients(seed)

	counts, total := map[kind]int{}, 0
	plan := newSchedule(seed)
	for rounds := 0; run.Elapsed() < s.duration("1m") || len(counts) < len(kinds()); rounds++ {
		// So that faults find the controller, the scheduler and the agents at work.
		s.turnTide(1 + rounds%2*(highTide-1))
		r := plan.next()
		s.play(r, run.Elapsed())
		for _, f := range r.faults {
			counts[f.kind]++
			total++
		}
		healed := run.Elapsed()
		s.Until("writes work again", func() error { return cluster.Unless(run.WrittenSince(healed), "none has succeeded") })
		time.Sleep(calm)
	}
	length := run.Elapsed()

	s.turnTide(2)
	s.AwaitReplicas("tide", 2)
	app.expectUndisturbed()
	_, summary := s.judge(run)
	var table strings.Builder
	for _, k := range kinds() {
		fmt.Fprintf(&table, "%7d  %s %s\n", counts[k], k.action, strings.Trim(k.victim, "*-"))
	}
	t.Logf("%d faults in %s, with SEED=%d:\n%s%s", total, length.Round(time.Second), seed, &table, summary)
}

func (s stack) play(r round, at time.Duration) {
	for _, f := range r.faults {
		victim, heal := s.inflict(f)
		defer heal()
		s.t.Logf("%s: %s %s for %s", at.Round(time.Second), f.action, strings.ReplaceAll(victim, s.project+"-", ""), r.hold)
	}
	time.Sleep(r.hold)
}

const highTide = 3

// turnTide scales the Deployment. A controller that repeated a lost write would have made too many pods.
func (s stack) turnTide(replicas int) {
	s.Until("the Deployment is scaled", func() error {
		ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
		defer cancel()
		pods, err := s.CoreV1().Pods(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=tide"})
		if err != nil {
			return err
		}
		if staying := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }); len(staying) > highTide {
			s.t.Errorf("a Deployment of at most %d replicas has the pods %v", highTide, cluster.Names(staying))
		}
		return s.scale(ctx, "tide", replicas)
	})
}

func (s stack) scale(ctx context.Context, name string, replicas int) error {
	_, err := s.AppsV1().Deployments(s.Namespace).Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas), metav1.PatchOptions{})
	return err
}
