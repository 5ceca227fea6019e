package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/mirror"
)

const drainPause = 250 * time.Millisecond

// drain empties a node through the eviction API, which knows the budgets.
type drain struct {
	api   *gateway
	node  string
	force bool
	out   io.Writer
	// told has the last line printed about each pod.
	told map[string]string
}

func (d *drain) run(ctx context.Context, timeout time.Duration) error {
	d.told = map[string]string{}
	for cordoned, deadline := false, time.Now().Add(timeout); ; time.Sleep(drainPause) {
		node, err := fetch[corev1.Node](ctx, d.api, http.MethodGet, "/api/v1/nodes/"+d.node, nil)
		if apierrors.IsNotFound(err) {
			return nil
		}
		var pods []corev1.Pod
		if err == nil {
			pods, err = d.remaining(ctx, &node)
		}
		switch {
		case err != nil:
			return err
		case !cordoned:
			// The pods are listed again, for one may have been bound meanwhile.
			cordoned, err = true, d.cordon(ctx)
		case len(pods) == 0:
			return nil
		default:
			if err = d.evict(ctx, pods); err == nil && time.Now().After(deadline) {
				err = fmt.Errorf("node %s still has the pod %s after %s; it stays cordoned, which `kubectl uncordon %[1]s` undoes", d.node, nameOfPod(pods[0]), timeout)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (d *drain) cordon(ctx context.Context) error {
	_, err := d.api.call(ctx, http.MethodPatch, "/api/v1/nodes/"+d.node, nil, strings.NewReader(`{"spec": {"unschedulable": true}}`))
	if err == nil {
		fmt.Fprintf(d.out, "node/%s cordoned\n", d.node)
	}
	return err
}

// remaining returns the pods that have yet to leave. A DaemonSet's and static ones go with the node.
func (d *drain) remaining(ctx context.Context, node *corev1.Node) (pods []corev1.Pod, err error) {
	list, err := fetch[corev1.PodList](ctx, d.api, http.MethodGet, "/api/v1/pods", url.Values{"fieldSelector": {"spec.nodeName=" + d.node}})
	answers := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	var unowned []string
	for _, pod := range list.Items {
		switch owner := metav1.GetControllerOf(&pod); {
		case mirror.Is(&pod), owner != nil && owner.Kind == "DaemonSet", pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		// Nobody would confirm that it has stopped, and the node's removal makes sure of that.
		case pod.DeletionTimestamp != nil && !answers:
		case pod.DeletionTimestamp == nil && owner == nil && !d.force:
			unowned = append(unowned, nameOfPod(pod))
		default:
			pods = append(pods, pod)
		}
	}
	if len(unowned) > 0 {
		return nil, fmt.Errorf("no controller would make these pods of node %s again: %s; pass --force to lose them", d.node, strings.Join(unowned, ", "))
	}
	return pods, err
}

func (d *drain) evict(ctx context.Context, pods []corev1.Pod) error {
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		body, err := json.Marshal(policyv1.Eviction{
			TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
		})
		if err != nil {
			return err
		}
		_, err = d.api.call(ctx, http.MethodPost, "/api/v1/namespaces/"+pod.Namespace+"/pods/"+pod.Name+"/eviction", nil, bytes.NewReader(body))
		// The answer is a Status even if it is a success.
		switch status, _ := errors.AsType[*apierrors.StatusError](err); {
		case err == nil, status != nil && status.ErrStatus.Status == metav1.StatusSuccess:
			d.tell(pod, "evicted")
		case apierrors.IsTooManyRequests(err):
			why, _ := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
			d.tell(pod, strings.TrimSpace("has to wait. "+why.Message))
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
			return fmt.Errorf("evicting the pod %s: %w", nameOfPod(pod), err)
		}
	}
	return nil
}

func (d *drain) tell(pod corev1.Pod, news string) {
	if name := nameOfPod(pod); d.told[name] != news {
		d.told[name] = news
		fmt.Fprintln(d.out, "pod", name, printable(news))
	}
}

func nameOfPod(pod corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
