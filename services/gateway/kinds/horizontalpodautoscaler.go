package kinds

import (
	"cmp"
	"strconv"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/hpaspec"
	"wherry.dev/wherry/services/internal/check"
)

// HorizontalPodAutoscaler sets a workload's replicas by its load.
var HorizontalPodAutoscaler = define(autoscalerIn(autoscalingv2.SchemeGroupVersion), rules[autoscalingv2.HorizontalPodAutoscaler]{
	list:     &autoscalingv2.HorizontalPodAutoscalerList{},
	defaults: hpaspec.Default,
	prepare: func(a, old *autoscalingv2.HorizontalPodAutoscaler) {
		a.Status = ptr.Deref(old, autoscalingv2.HorizontalPodAutoscaler{}).Status
	},
	validate: hpaspec.Validate,
	parts: map[string]part[autoscalingv2.HorizontalPodAutoscaler]{
		"status": {func(a, old *autoscalingv2.HorizontalPodAutoscaler) { a.Spec = old.Spec }, hpaspec.ValidateStatus},
	},
	changed: func(a, old *autoscalingv2.HorizontalPodAutoscaler) bool { return check.Differ(a.Spec, old.Spec) },
	cells: func(a *autoscalingv2.HorizontalPodAutoscaler) []any {
		target, least := a.Spec.ScaleTargetRef, unset
		if a.Spec.MinReplicas != nil {
			least = strconv.Itoa(int(*a.Spec.MinReplicas))
		}
		return []any{
			a.Name, target.Kind + "/" + target.Name, hpaspec.Targets(a), least,
			int64(a.Spec.MaxReplicas), int64(a.Status.CurrentReplicas), age(a),
		}
	},
})

// HorizontalPodAutoscalerV1 is the older version, which has fields only for the use of CPU.
var HorizontalPodAutoscalerV1 = defineOver(HorizontalPodAutoscaler, autoscalerIn(autoscalingv1.SchemeGroupVersion),
	rules[autoscalingv1.HorizontalPodAutoscaler]{
		list: &autoscalingv1.HorizontalPodAutoscalerList{},
		defaults: func(a *autoscalingv1.HorizontalPodAutoscaler) {
			a.Spec.MinReplicas = cmp.Or(a.Spec.MinReplicas, new(int32(1)))
		},
	}, hpaspec.FromV1, hpaspec.ToV1)

func autoscalerIn(groupVersion schema.GroupVersion) Kind {
	return Kind{
		GroupVersionKind: groupVersion.WithKind("HorizontalPodAutoscaler"),
		Plural:           "horizontalpodautoscalers",
		ShortNames:       []string{"hpa"},
		Categories:       []string{"all"},
		Namespaced:       true,
		Carriers:         hpaspec.Carriers,
		Columns: columns{
			nameColumn,
			text("Reference", "The workload that is scaled."),
			text("Targets", "The current and the wanted value of each metric."),
			text("MinPods", "The fewest replicas."),
			text("MaxPods", "The most replicas."),
			text("Replicas", "How many replicas there are."),
			ageColumn,
		},
	}
}
