package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	listedPods = 5000
	lists      = 9
)

// listPods lists pods that nothing schedules, so that they hold still.
func listPods(ctx context.Context, c *cluster) error {
	if err := c.namespace(ctx, "list"); err != nil {
		return err
	}
	err := share(ctx, 32, listedPods, func(ctx context.Context, _, i int) error {
		template := podTemplate("list")
		template.Name, template.Spec.SchedulerName = fmt.Sprintf("pod-%05d", i), "nobody"
		_, err := c.CoreV1().Pods("list").Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return err
	}
	all, err := c.clients(ctx, 1)
	if err != nil {
		return err
	}
	defer all.close()
	all[0].answer.Grow(64 << 20)
	if err := c.settle(ctx); err != nil {
		return err
	}

	var took []float64
	for range 1 + lists {
		began := time.Now()
		answer, err := all[0].call(ctx, http.MethodGet, "/api/v1/namespaces/list/pods", nil)
		if took = append(took, milliseconds(time.Since(began))); err != nil {
			return err
		}
		if err := checkPodList(answer); err != nil {
			return err
		}
	}
	c.record(firstListRow, took[0])
	c.record(listRow, quantile(took[1:], 0.5))
	return nil
}

func checkPodList(answer []byte) error {
	var list corev1.PodList
	if err := json.Unmarshal(answer, &list); err != nil {
		return err
	}
	for i, pod := range list.Items {
		if pod.Name != fmt.Sprintf("pod-%05d", i) || pod.ResourceVersion == "" || len(pod.ManagedFields) == 0 || len(pod.Spec.Containers) != 1 {
			return fmt.Errorf("item %d of the list is %v", i, pod)
		}
	}
	return unless(len(list.Items) == listedPods, "the list has %d pods of %d", len(list.Items), listedPods)
}
