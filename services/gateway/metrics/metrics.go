// Package metrics answers for metrics.k8s.io. It asks the nodes' agents at each request, and keeps nothing.
package metrics

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/streams"
)

// Group is the API group.
const Group = metricsv1.GroupName

// answerTimeout is how long one node may hold up the figures of the others.
const answerTimeout = 10 * time.Second

// Survey is one request for figures.
type Survey struct {
	Replica *replica.Replica
	Agents  *streams.Hub
	// Selection has one of kinds.Metrics, and picks the pods or nodes to measure.
	replica.Selection
}

// Take returns the figures that can be had, and a warning for each node that gave none.
func (s Survey) Take(ctx context.Context) (found []kinds.Object, warnings []string, err error) {
	take := s.nodes
	if s.Kind.Namespaced {
		take = s.pods
	}
	found, warnings, err = take(ctx)
	for _, object := range found {
		object.GetObjectKind().SetGroupVersionKind(s.Kind.GroupVersionKind)
	}
	return found, warnings, err
}

func (s Survey) nodes(ctx context.Context) (found []kinds.Object, warnings []string, err error) {
	s.Kind = kinds.Node
	nodes, err := replica.Select[*corev1.Node](ctx, s.Replica, s.Selection)
	if err != nil {
		return nil, nil, err
	}
	questions := map[string]*wherryv1.Measure{}
	for _, node := range nodes {
		questions[node.Name] = &wherryv1.Measure{Host: true}
	}
	answers, warnings := s.ask(ctx, questions)
	for _, node := range nodes {
		if figures := answers[node.Name].GetHost(); figures != nil {
			m := &metricsv1.NodeMetrics{ObjectMeta: describing(node), Usage: usageOf(figures)}
			m.Timestamp, m.Window = spanOf(figures)
			found = append(found, m)
		}
	}
	return found, warnings, nil
}

// container names one container of one pod, as one node tells of it.
type container struct{ node, podUID, name string }

func (s Survey) pods(ctx context.Context) (found []kinds.Object, warnings []string, err error) {
	s.Kind = kinds.Pod
	pods, err := replica.Select[*corev1.Pod](ctx, s.Replica, s.Selection)
	if err != nil {
		return nil, nil, err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return len(running(pod)) == 0 })
	questions := map[string]*wherryv1.Measure{}
	for _, pod := range pods {
		questions[pod.Spec.NodeName] = &wherryv1.Measure{PodUids: append(questions[pod.Spec.NodeName].GetPodUids(), string(pod.UID))}
	}
	answers, warnings := s.ask(ctx, questions)
	measured := map[container]*wherryv1.Figures{}
	for node, usage := range answers {
		for _, c := range usage.GetContainers() {
			measured[container{node, c.GetPodUid(), c.GetName()}] = c.GetFigures()
		}
	}
	for _, pod := range pods {
		if m := metricsOf(pod, measured); m != nil {
			found = append(found, m)
		}
	}
	return found, warnings, nil
}

// metricsOf returns nil unless every running container was measured. A part would pass for a pod
// that uses little.
func metricsOf(pod *corev1.Pod, measured map[container]*wherryv1.Figures) *metricsv1.PodMetrics {
	m := &metricsv1.PodMetrics{ObjectMeta: describing(pod)}
	for _, name := range running(pod) {
		figures := measured[container{pod.Spec.NodeName, string(pod.UID), name}]
		if figures == nil {
			return nil
		}
		m.Containers = append(m.Containers, metricsv1.ContainerMetrics{Name: name, Usage: usageOf(figures)})
		if at, window := spanOf(figures); window.Duration >= m.Window.Duration {
			m.Timestamp, m.Window = at, window
		}
	}
	return m
}

func running(pod *corev1.Pod) (names []string) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if status.State.Running != nil {
			names = append(names, status.Name)
		}
	}
	return names
}

// ask puts a question to each node, all at once.
func (s Survey) ask(ctx context.Context, questions map[string]*wherryv1.Measure) (answers map[string]*wherryv1.Usage, warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answers = map[string]*wherryv1.Usage{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for node, question := range questions {
		asking.Go(func() {
			usage, err := s.Agents.Measure(ctx, node, question)
			mu.Lock()
			defer mu.Unlock()
			if answers[node] = usage; err != nil {
				warnings = append(warnings, fmt.Sprintf("node %s gave no figures: %v", node, err))
			}
		})
	}
	asking.Wait()
	slices.Sort(warnings)
	return answers, warnings
}

func describing(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), Labels: object.GetLabels(), CreationTimestamp: metav1.Now()}
}

func spanOf(figures *wherryv1.Figures) (metav1.Time, metav1.Duration) {
	return metav1.NewTime(figures.GetTime().AsTime()), metav1.Duration{Duration: figures.GetWindow().AsDuration().Round(time.Millisecond)}
}

func usageOf(figures *wherryv1.Figures) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(figures.GetNanoCores(), resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(figures.GetWorkingSetBytes(), resource.BinarySI),
	}
}
