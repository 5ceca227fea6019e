package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func podTemplate(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "hello", Image: "wherry-hello:latest", ImagePullPolicy: corev1.PullNever,
			Ports:     []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m")}},
		}}},
	}
}

func deployment(name string, replicas int) *appsv1.Deployment {
	template := podTemplate(name)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
}

func podIsReady(pod *corev1.Pod) bool {
	return pod.Status.PodIP != "" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// deploy creates a Deployment, and returns how long it took until a watcher saw all its pods arrive.
func (c *cluster) deploy(ctx context.Context, namespace string, d *appsv1.Deployment, arrived func(*corev1.Pod) bool) (time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from := metav1.ListOptions{LabelSelector: "app=" + d.Name}
	watch, err := c.CoreV1().Pods(namespace).Watch(ctx, from)
	if err != nil {
		return 0, err
	}
	began, wanted, there := time.Now(), int(*d.Spec.Replicas), sets.New[string]()
	if _, err := c.AppsV1().Deployments(namespace).Create(ctx, d, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	// Kubernetes ends a watch that falls behind.
	for ; err == nil; watch, err = c.CoreV1().Pods(namespace).Watch(ctx, from) {
		for event := range watch.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				return 0, fmt.Errorf("watching the pods of %s: %v", d.Name, event.Object)
			}
			if from.ResourceVersion = pod.ResourceVersion; arrived(pod) && there.Insert(pod.Name).Len() == wanted {
				return time.Since(began), nil
			}
		}
	}
	return 0, fmt.Errorf("when %d of the %d pods of %s had arrived: %w", there.Len(), wanted, d.Name, err)
}

// startAndStop returns how long a Deployment took to be Ready, and leaves nothing of it.
func (c *cluster) startAndStop(ctx context.Context, namespace, name string, replicas int) (time.Duration, error) {
	took, err := c.deploy(ctx, namespace, deployment(name, replicas), podIsReady)
	if err != nil {
		return 0, err
	}
	pods, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	for _, pod := range pods.Items {
		if err := until(ctx, pod.Name+" answers", func() error { return c.greet(ctx, pod.Status.PodIP+":8080", pod.Name) }); err != nil {
			return 0, err
		}
	}
	if err := c.AppsV1().Deployments(namespace).Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return 0, err
	}
	err = until(ctx, "the pods are gone", func() error {
		left, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return err
		}
		return unless(len(left.Items) == 0, "some are left")
	})
	if err != nil {
		return 0, err
	}
	return took, c.settle(ctx)
}

func startOnePod(ctx context.Context, c *cluster) error {
	if err := c.namespace(ctx, "pod"); err != nil {
		return err
	}
	var took []float64
	for i := range 5 {
		one, err := c.startAndStop(ctx, "pod", fmt.Sprint("one-", i), 1)
		if err != nil {
			return err
		}
		took = append(took, milliseconds(one))
	}
	c.record(podRow, quantile(took, 0.5))
	return nil
}

func startManyPods(ctx context.Context, c *cluster) error {
	if err := c.namespace(ctx, "replicas"); err != nil {
		return err
	}
	took, err := c.startAndStop(ctx, "replicas", "many", 30)
	if err == nil {
		c.record(replicasRow, took.Seconds())
	}
	return err
}

func bindPods(ctx context.Context, c *cluster) error {
	const nodes, pods = 100, 2000
	if err := c.namespace(ctx, "bind"); err != nil {
		return err
	}
	return c.withNodes(ctx, nodes, func(ctx context.Context, _ *simulation) error {
		if err := c.settle(ctx); err != nil {
			return err
		}
		took, err := c.deploy(ctx, "bind", onSimulatedNodes(deployment("bind", pods)), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
		if err != nil {
			return err
		}
		bound, err := c.CoreV1().Pods("bind").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		used := sets.New[string]()
		for _, pod := range bound.Items {
			used.Insert(pod.Spec.NodeName)
		}
		if len(bound.Items) != pods || used.Len() != nodes || used.HasAny("", "node-1") {
			return fmt.Errorf("%d pods should be spread over %d simulated nodes, and %d are on %v", pods, nodes, len(bound.Items), sets.List(used))
		}
		c.record(bindRow, pods/took.Seconds())
		return nil
	})
}
