package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The columns of the scale report.
const (
	tenth    = "tenth"
	fullSize = "full"
)

const (
	podsPerNode       = 30
	podsPerDeployment = 300
	// holding is how long the full cluster is kept: long enough for a node that missed its heartbeats to be noticed.
	holding = time.Minute
)

// scale measures Wherry alone, at a size and at a tenth of it, each on a fresh cluster.
func scale(ctx context.Context, wanted *regexp.Regexp, s settings) (samples, error) {
	var taken samples
	for _, work := range []struct {
		name string
		size int
		run  func(context.Context, *cluster, int) error
	}{{"nodes", s.nodes, holdNodes}, {"services", s.services, holdServices}} {
		if !wanted.MatchString(work.name) {
			continue
		}
		for i, size := range []int{max(1, work.size/10), work.size} {
			log.Printf("%d %s", size, work.name)
			err := wherry.with(ctx, func(row, float64) {}, func(c *cluster) error {
				c.record = taken.recorder([]string{tenth, fullSize}[i])
				return c.perform(ctx, scenario{name: fmt.Sprint(work.name, size), run: func(ctx context.Context, c *cluster) error {
					return work.run(ctx, c, size)
				}}, s.profiles)
			})
			if err != nil {
				return taken, fmt.Errorf("with %d %s: %w", size, work.name, err)
			}
		}
	}
	return taken, nil
}

func holdNodes(ctx context.Context, c *cluster, nodes int) error {
	pods, control := nodes*podsPerNode, c.only(controlPart)
	if err := c.namespace(ctx, "scale"); err != nil {
		return err
	}
	empty, err := memory(control)
	if err != nil {
		return err
	}
	return c.withNodes(ctx, nodes, func(ctx context.Context, s *simulation) error {
		s.every(ctx, 0, 100*time.Millisecond, func() error { return s.probe(ctx) })
		began := time.Now()
		used, err := processorDuring(control, func() error { return s.fill(ctx, pods) })
		if err != nil {
			return err
		}
		c.record(row{name: "Time for each pod to be Ready", unit: "ms"}, milliseconds(time.Since(began))/float64(pods))
		c.record(row{name: "Control plane CPU for each pod", unit: "ms"}, 1000*used.total()/float64(pods))
		c.record(row{name: "p99 of single calls while filling", unit: "ms"}, quantile(s.takeCalls(), 0.99))

		if used, err = processorDuring(control, func() error { return pause(ctx, holding) }); err != nil {
			return err
		}
		c.record(row{name: "p99 of single calls when full", unit: "ms"}, quantile(s.takeCalls(), 0.99))
		c.record(row{name: "Control plane CPU when full", unit: "% of a core"}, 100*used.total()/holding.Seconds())
		full, err := memory(control)
		if err != nil {
			return err
		}
		log.Printf("  MiB: %s", full)
		c.record(row{name: "Memory for each pod", unit: "KiB"}, 1024*(full.total()-empty.total())/float64(pods))
		return s.allReady(ctx, pods)
	})
}

// probe is a user who creates, reads and deletes one object, and reads a node.
func (s *simulation) probe(ctx context.Context) error {
	maps := s.CoreV1().ConfigMaps("scale")
	one := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Data: map[string]string{"text": kibibyte(0)}}
	return errors.Join(
		s.timed(func() error { _, err := maps.Create(ctx, one, metav1.CreateOptions{}); return err }),
		s.timed(func() error { _, err := maps.Get(ctx, one.Name, metav1.GetOptions{}); return err }),
		s.timed(func() error { return maps.Delete(ctx, one.Name, metav1.DeleteOptions{}) }),
		s.timed(func() error { _, err := s.CoreV1().Nodes().Get(ctx, "node-1", metav1.GetOptions{}); return err }),
	)
}

// fill creates all the Deployments at once, and reports each pod Ready as it is bound.
func (s *simulation) fill(ctx context.Context, pods int) error {
	watch, err := s.CoreV1().Pods("scale").Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer watch.Stop()
	bound := make(chan string, pods)
	go func() {
		defer close(bound)
		known := sets.New[string]()
		for event := range watch.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && pod.Spec.NodeName != "" && !known.Has(pod.Name) && known.Len() < pods {
				known.Insert(pod.Name)
				bound <- pod.Name
			}
		}
	}()
	for left := pods; left > 0; left -= podsPerDeployment {
		d := onSimulatedNodes(deployment(fmt.Sprint("app-", left), min(left, podsPerDeployment)))
		if _, err := s.AppsV1().Deployments("scale").Create(ctx, d, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return share(ctx, 32, pods, func(ctx context.Context, _, i int) error {
		name, ok := <-bound
		if !ok {
			return fmt.Errorf("the watch ended after %d of %d pods were bound", i, pods)
		}
		return s.timed(func() error {
			_, err := s.CoreV1().Pods("scale").Patch(ctx, name, types.StrategicMergePatchType, runningStatus(i), metav1.PatchOptions{}, "status")
			return err
		})
	})
}

// runningStatus is the patch that a kubelet sends when its nth pod has started.
func runningStatus(n int) []byte {
	return fmt.Appendf(nil, `{"status":{"phase":"Running","podIP":%[1]q,"podIPs":[{"ip":%[1]q}],"startTime":%[2]q,"conditions":[
		{"type":"Initialized","status":"True","lastTransitionTime":%[2]q},{"type":"ContainersReady","status":"True","lastTransitionTime":%[2]q},
		{"type":"Ready","status":"True","lastTransitionTime":%[2]q}],"containerStatuses":[{"name":"hello","image":"wherry-hello:latest",
		"imageID":"simulated","ready":true,"started":true,"restartCount":0,"state":{"running":{"startedAt":%[2]q}}}]}}`,
		fmt.Sprintf("10.%d.%d.%d", 128+n>>16, n>>8&255, n&255), time.Now().UTC().Format(time.RFC3339))
}

func (s *simulation) allReady(ctx context.Context, pods int) error {
	deployments, err := s.AppsV1().Deployments("scale").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	ready, all := 0, 0
	for _, d := range deployments.Items {
		ready, all = ready+int(d.Status.ReadyReplicas), all+int(d.Status.Replicas)
	}
	return unless(ready == pods && all == pods, "the Deployments count %d pods, %d of them ready, and should have %d", all, ready, pods)
}
