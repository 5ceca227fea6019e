package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// heartbeatEvery is how often a kubelet renews its Lease.
const heartbeatEvery = 10 * time.Second

var simulated = map[string]string{"bench": "simulated"}

// simulation is nodes that exist only as the requests that their kubelets would make.
type simulation struct {
	*cluster
	running sync.WaitGroup
	fail    context.CancelCauseFunc

	mu sync.Mutex
	// calls is how long each request for one object took, in milliseconds.
	calls []float64
}

func onSimulatedNodes(d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Template.Spec.NodeSelector = simulated
	return d
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// withNodes keeps n simulated nodes alive while use runs, and checks that they were Ready at its start and end.
func (c *cluster) withNodes(ctx context.Context, n int, use func(context.Context, *simulation) error) error {
	s := &simulation{cluster: c}
	ctx, s.fail = context.WithCancelCause(ctx)
	defer s.running.Wait()
	defer s.fail(nil)
	err := share(ctx, 16, n, func(_ context.Context, _, i int) error {
		return s.join(ctx, fmt.Sprintf("simulated-%04d", i), heartbeatEvery*time.Duration(i)/time.Duration(n))
	})
	if err == nil {
		err = until(ctx, "the simulated nodes take pods", func() error { return s.usable(ctx, n) })
	}
	if err == nil {
		err = use(ctx, s)
	}
	if err == nil {
		err = s.usable(ctx, n)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (s *simulation) usable(ctx context.Context, n int) error {
	nodes, err := s.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "bench=simulated"})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if !isReady(&node) || len(node.Spec.Taints) > 0 {
			return fmt.Errorf("%s has the taints %v and the conditions %v", node.Name, node.Spec.Taints, node.Status.Conditions)
		}
	}
	return unless(len(nodes.Items) == n, "there are %d of %d", len(nodes.Items), n)
}

func (s *simulation) join(ctx context.Context, name string, firstBeat time.Duration) error {
	size := corev1.ResourceList{"cpu": resource.MustParse("32"), "memory": resource.MustParse("128Gi"), "pods": resource.MustParse("110")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"bench": "simulated", corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{Capacity: size, Allocatable: size, Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()},
		}},
	}
	if _, err := s.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return err
	}
	leases, err := s.leasesOf(ctx, name)
	if err != nil {
		return err
	}
	lease, err := leases.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	s.every(ctx, firstBeat, heartbeatEvery, func() error {
		lease.Spec.RenewTime = new(metav1.NowMicro())
		return s.timed(func() (err error) {
			lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
			return err
		})
	})
	return nil
}

// every repeats something until ctx ends. An error ends the simulation.
func (s *simulation) every(ctx context.Context, first, then time.Duration, do func() error) {
	s.running.Go(func() {
		for wait := first; pause(ctx, wait) == nil; wait = then {
			if err := do(); err != nil {
				s.fail(err)
			}
		}
	})
}

func (s *simulation) timed(call func() error) error {
	began := time.Now()
	err := call()
	took := milliseconds(time.Since(began))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, took)
	return err
}

// takeCalls returns the durations since it was last called.
func (s *simulation) takeCalls() (calls []float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls, s.calls = s.calls, nil
	return calls
}
