package why

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/progress"
	"wherry.dev/wherry/services/gateway/why/rules"
)

// surround adds what the rules compare the judged objects with. Most of it is left unread while all is well.
func (q *inquiry) surround(e *rules.Evidence) {
	l, namespace := q.library, e.Namespace
	pods, services := rules.Judged[*corev1.Pod](e), rules.Judged[*corev1.Service](e)
	if len(pods) > 0 || len(rules.Judged[*appsv1.DaemonSet](e)) > 0 {
		e.Nodes = shelf[*corev1.Node](l, kinds.Node, "")
	}
	if namespace == "" {
		return
	}
	e.Policies = shelf[*networkingv1.NetworkPolicy](l, kinds.NetworkPolicy, namespace)
	if len(services) > 0 {
		q.peers(namespace)
	}
	if len(rules.Judged[*networkingv1.Ingress](e)) > 0 {
		e.Services, e.Secrets = shelf[*corev1.Service](l, kinds.Service, namespace), l.catalog(kinds.Secret, namespace)
		e.IngressClasses = shelf[*networkingv1.IngressClass](l, kinds.IngressClass, "")
	}
	if slices.ContainsFunc(services, func(service *corev1.Service) bool { return len(service.Spec.Selector) == 0 }) {
		e.Slices = shelf[*discoveryv1.EndpointSlice](l, kinds.EndpointSlice, namespace)
	}
	troubled := slices.DeleteFunc(slices.Clone(e.Objects), untroubled)
	if len(troubled) > 0 || len(e.Policies.Items) > 0 {
		e.Namespaces = shelf[*corev1.Namespace](l, kinds.Namespace, "")
	}
	if len(troubled) == 0 {
		return
	}
	e.ConfigMaps, e.Secrets = l.catalog(kinds.ConfigMap, namespace), l.catalog(kinds.Secret, namespace)
	e.ServiceAccounts, e.StorageClasses = l.catalog(kinds.ServiceAccount, namespace), l.catalog(kinds.StorageClass, "")
	e.Claims, e.Quotas = shelf[*corev1.PersistentVolumeClaim](l, kinds.PersistentVolumeClaim, namespace), shelf[*corev1.ResourceQuota](l, kinds.ResourceQuota, namespace)
	e.Leaving = len(e.Quotas.Items) > 0 && slices.ContainsFunc(l.all(kinds.Pod, namespace), func(pod *entry) bool {
		return l.meta(pod).DeletionTimestamp != nil && l.readable(pod)
	})
	for _, claim := range e.Claims.Items {
		if !untroubled(claim) && !slices.Contains(troubled, rules.Object(claim)) {
			q.readEvents(e, claim)
		}
	}
	for _, object := range troubled {
		q.readEvents(e, object)
		if pod, ok := object.(*corev1.Pod); ok {
			q.readKeys(e, pod)
			q.concealIn(e, pod)
		}
	}
	if slices.ContainsFunc(pods, refused) || slices.ContainsFunc(e.Claims.Items, func(c *corev1.PersistentVolumeClaim) bool { return c.DeletionTimestamp != nil }) {
		e.Placed = shelf[*corev1.Pod](l, kinds.Pod, "")
		e.Placed.Items = slices.DeleteFunc(e.Placed.Items, func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		})
	}
}

// untroubled reports whether there is plainly no need to read an object's Events.
func untroubled(object rules.Object) bool {
	switch o := object.(type) {
	case *corev1.Service, *networkingv1.Ingress:
		return true
	case *corev1.PersistentVolumeClaim:
		return o.Status.Phase == corev1.ClaimBound && o.DeletionTimestamp == nil
	case *corev1.Pod:
		if slices.ContainsFunc(slices.Concat(o.Status.InitContainerStatuses, o.Status.ContainerStatuses), func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 }) {
			return false
		}
		// A container is still ready while it is being killed for failing this.
		if slices.ContainsFunc(o.Spec.Containers, func(c corev1.Container) bool { return c.LivenessProbe != nil }) {
			return false
		}
	}
	state, ok := progress.Of(object)
	return ok && state.Lacks == ""
}

func refused(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}

// readEvents relies on an Event's name starting with its object's, as every recorder has it.
func (q *inquiry) readEvents(e *rules.Evidence, about rules.Object) {
	if !q.listable(kinds.Event, e.Namespace) && !isReady(about) {
		note(&q.unchecked, "Events, which you may not list.")
	}
	// A long name is cut to make room for the rest.
	prefix := about.GetName() + "."
	prefix = prefix[:min(len(prefix), 200)]
	for _, one := range q.from(kinds.Event, e.Namespace, prefix) {
		if !strings.HasPrefix(one.name, prefix) {
			break
		}
		if event, _ := q.decode(one).(*corev1.Event); event.InvolvedObject.UID == about.GetUID() && q.readable(one) {
			e.Events[about.GetUID()] = append(e.Events[about.GetUID()], event)
		}
	}
}

func isReady(object rules.Object) bool {
	state, _ := progress.Of(object)
	return state.Lacks == ""
}

func (q *inquiry) readKeys(e *rules.Evidence, pod *corev1.Pod) {
	for _, ref := range rules.References(&pod.Spec) {
		kind, catalog := kinds.ConfigMap, e.ConfigMaps
		if ref.Kind == kinds.Secret.Kind {
			kind, catalog = kinds.Secret, e.Secrets
		}
		if keys, seen := catalog.Keys[ref.Name]; !seen || keys != nil {
			continue
		}
		switch source := q.decode(q.find(kind, pod.Namespace, ref.Name)).(type) {
		case *corev1.ConfigMap:
			catalog.Keys[ref.Name] = slices.Concat(slices.Sorted(maps.Keys(source.Data)), slices.Sorted(maps.Keys(source.BinaryData)))
		case *corev1.Secret:
			catalog.Keys[ref.Name] = slices.Sorted(maps.Keys(source.Data))
		}
	}
}
