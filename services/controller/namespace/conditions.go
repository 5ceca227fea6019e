package namespace

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

// reportContents names what a deletion waits for, since that can be for ever.
func reportContents(s *cache.State, namespace *corev1.Namespace, contents []cache.Ref, now time.Time) {
	resources, finalizers := map[string]int{}, map[string]int{}
	for _, ref := range contents {
		if object := s.Get(ref); object.GetDeletionTimestamp() != nil {
			resources[ref.Resource]++
			for _, finalizer := range object.GetFinalizers() {
				finalizers[finalizer]++
			}
		}
	}
	set := func(kind corev1.NamespaceConditionType, status corev1.ConditionStatus, reason, message string) {
		setCondition(namespace, corev1.NamespaceCondition{Type: kind, Status: status, Reason: reason, Message: message}, now)
	}
	// The view has every resource, so these two cannot fail here.
	set(corev1.NamespaceDeletionDiscoveryFailure, corev1.ConditionFalse, "ResourcesDiscovered", "All resources successfully discovered")
	set(corev1.NamespaceDeletionGVParsingFailure, corev1.ConditionFalse, "ParsedGroupVersions", "All legacy kube types successfully parsed")
	set(corev1.NamespaceDeletionContentFailure, corev1.ConditionFalse, "ContentDeleted", "All content successfully deleted, may be waiting on finalization")
	if len(resources) > 0 {
		set(corev1.NamespaceContentRemaining, corev1.ConditionTrue, "SomeResourcesRemain", "Some resources are remaining: "+list(resources, "has"))
	} else {
		set(corev1.NamespaceContentRemaining, corev1.ConditionFalse, "ContentRemoved", "All content successfully removed")
	}
	if len(finalizers) > 0 {
		set(corev1.NamespaceFinalizersRemaining, corev1.ConditionTrue, "SomeFinalizersRemain", "Some content in the namespace has finalizers remaining: "+list(finalizers, "in"))
	} else {
		set(corev1.NamespaceFinalizersRemaining, corev1.ConditionFalse, "ContentHasNoFinalizers", "All content-preserving finalizers finished")
	}
}

func list(counts map[string]int, link string) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprintf("%s %s %d resource instances", name, link, counts[name]))
	}
	return strings.Join(items, ", ")
}

// reportRefusal keeps the first message. A new one would queue the namespace again and defeat the back-off.
func reportRefusal(namespace *corev1.Namespace, refusal error, now time.Time) []client.Write {
	if slices.ContainsFunc(namespace.Status.Conditions, func(c corev1.NamespaceCondition) bool {
		return c.Type == corev1.NamespaceDeletionContentFailure && c.Status == corev1.ConditionTrue
	}) {
		return nil
	}
	next := namespace.DeepCopy()
	setCondition(next, corev1.NamespaceCondition{
		Type: corev1.NamespaceDeletionContentFailure, Status: corev1.ConditionTrue,
		Reason: "ContentDeletionFailed", Message: "Failed to delete all resource types: " + refusal.Error(),
	}, now)
	return []client.Write{client.UpdateStatus(next)}
}

func setCondition(namespace *corev1.Namespace, condition corev1.NamespaceCondition, now time.Time) {
	conditions := namespace.Status.Conditions
	condition.LastTransitionTime = metav1.NewTime(now)
	i := slices.IndexFunc(conditions, func(c corev1.NamespaceCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		namespace.Status.Conditions = append(namespace.Status.Conditions, condition)
		return
	}
	if conditions[i].Status == condition.Status {
		condition.LastTransitionTime = conditions[i].LastTransitionTime
	}
	conditions[i] = condition
}
