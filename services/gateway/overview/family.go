package overview

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/gateway/kinds"
)

// family is how a namespace's objects belong together.
type family struct {
	all   []kinds.Object
	byUID map[types.UID]kinds.Object
}

func newFamily(objects []kinds.Object) family {
	f := family{objects, map[types.UID]kinds.Object{}}
	for _, object := range objects {
		f.byUID[object.GetUID()] = object
	}
	return f
}

// head returns the workload at the top of an object's controllers, or the object itself. No chain of
// these kinds is longer than a pod, its ReplicaSet or Job, and that one's controller.
func (f family) head(object kinds.Object) kinds.Object {
	for range 2 {
		owner := metav1.GetControllerOfNoCopy(object)
		if owner == nil || !isOwned(object) || f.byUID[owner.UID] == nil || kinds.TemplateOf(f.byUID[owner.UID]) == nil {
			break
		}
		object = f.byUID[owner.UID]
	}
	return object
}

func isOwned(object kinds.Object) bool {
	return slices.Contains([]string{kinds.Pod.Kind, kinds.ReplicaSet.Kind, kinds.Job.Kind}, kindOf(object))
}

// selected returns the workloads and lone pods behind a Service, and how many of its pods are ready.
func (f family) selected(service *corev1.Service) (targets []string, ready int) {
	if len(service.Spec.Selector) == 0 {
		return nil, 0
	}
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	for _, object := range f.all {
		pod, isPod := object.(*corev1.Pod)
		template, head := kinds.TemplateOf(object), f.head(object)
		if isPod && selector.Matches(labels.Set(pod.Labels)) || template != nil && head == object && selector.Matches(labels.Set(template.Labels)) {
			targets = append(targets, refOf(head))
			if isPod && podHealth(pod) == Healthy && pod.DeletionTimestamp == nil {
				ready++
			}
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets), ready
}

func backendsOf(ingress *networkingv1.Ingress) (targets []string) {
	add := func(backend *networkingv1.IngressBackend) {
		if backend != nil && backend.Service != nil {
			targets = append(targets, "service/"+backend.Service.Name)
		}
	}
	add(ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				add(&path.Backend)
			}
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}
