package kinds

import (
	"cmp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// DaemonSet runs a pod on each node.
var DaemonSet = define(Kind{
	GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
	Plural:           "daemonsets",
	ShortNames:       []string{"ds"},
	Categories:       []string{"all"},
	Namespaced:       true,
	Carriers:         []string{appsv1.DeprecatedTemplateGeneration},
	Columns: columns{
		nameColumn,
		integer("Desired", "How many nodes should run the pod."),
		integer("Current", "How many of those do."),
		integer("Ready", "On how many the pod is ready."),
		integer("Up-to-date", "On how many it has the current template."),
		integer("Available", "On how many it has been ready for minReadySeconds."),
		text("Node Selector", "The labels of the nodes that run the pod."),
		ageColumn, containersColumn, imagesColumn, selectorColumn,
	},
}, rules[appsv1.DaemonSet]{
	list:     &appsv1.DaemonSetList{},
	defaults: defaultDaemonSet,
	prepare: func(d, old *appsv1.DaemonSet) {
		podspec.DropGated(&d.Spec.Template.Spec)
		d.Status = ptr.Deref(old, appsv1.DaemonSet{}).Status
		countTemplates(d, old)
	},
	validate: validateDaemonSet,
	warnings: templateWarnings("spec.template.", func(d *appsv1.DaemonSet) *corev1.PodTemplateSpec { return &d.Spec.Template }),
	parts: map[string]part[appsv1.DaemonSet]{
		"status": {func(d, old *appsv1.DaemonSet) {
			d.Spec = old.Spec
			countTemplates(d, old)
		}, validateDaemonSetStatus},
	},
	changed: func(d, old *appsv1.DaemonSet) bool { return check.Differ(d.Spec, old.Spec) },
	cells: func(d *appsv1.DaemonSet) []any {
		names, images := namesAndImages(&d.Spec.Template)
		s := &d.Status
		return []any{
			d.Name, int64(s.DesiredNumberScheduled), int64(s.CurrentNumberScheduled), int64(s.NumberReady),
			int64(s.UpdatedNumberScheduled), int64(s.NumberAvailable), labels.FormatLabels(d.Spec.Template.Spec.NodeSelector),
			age(d), names, images, metav1.FormatLabelSelector(d.Spec.Selector),
		}
	},
})

func defaultDaemonSet(d *appsv1.DaemonSet) {
	// countTemplates replaces this, but by then the sender has come to own it, as in Kubernetes.
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, cmp.Or(d.Annotations[appsv1.DeprecatedTemplateGeneration], "0"))
	spec, strategy := &d.Spec, &d.Spec.UpdateStrategy
	spec.RevisionHistoryLimit = cmp.Or(spec.RevisionHistoryLimit, new(int32(10)))
	strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		rolling := cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
		rolling.MaxUnavailable = cmp.Or(rolling.MaxUnavailable, new(intstr.FromInt32(1)))
		rolling.MaxSurge = cmp.Or(rolling.MaxSurge, new(intstr.FromInt32(0)))
		strategy.RollingUpdate = rolling
	} else if unused := strategy.RollingUpdate; unused != nil {
		unused.MaxUnavailable = cmp.Or(unused.MaxUnavailable, new(intstr.FromInt32(0)))
		unused.MaxSurge = cmp.Or(unused.MaxSurge, new(intstr.FromInt32(0)))
	}
	podspec.Default(&spec.Template.Spec)
}

// countTemplates keeps the annotation that says how many templates a DaemonSet has had.
func countTemplates(d, old *appsv1.DaemonSet) {
	count, _ := strconv.ParseInt(cmp.Or(old, d).Annotations[appsv1.DeprecatedTemplateGeneration], 10, 64)
	if old != nil && check.Differ(d.Spec.Template, old.Spec.Template) {
		count++
	}
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.FormatInt(max(count, 1), 10))
}

func validateDaemonSet(at check.Field, d, old *appsv1.DaemonSet) {
	at, spec := at.Child("spec"), &d.Spec
	validateSelector(at.Child("selector"), spec.Selector)
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err == nil {
		validateSelected(at.Child("template"), selector, &spec.Template)
	}
	validateLasting(at.Child("template"), &spec.Template)
	check.NotNegative(at.Child("minReadySeconds"), &spec.MinReadySeconds)
	check.NotNegative(at.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	if old != nil {
		at.Child("selector").Immutable(spec.Selector, old.Spec.Selector)
	}

	at, strategy := at.Child("updateStrategy"), spec.UpdateStrategy
	check.OneOf(at, &strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	if strategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		return
	}
	at, rolling := at.Child("rollingUpdate"), strategy.RollingUpdate
	unavailable := validatePortion(at.Child("maxUnavailable"), rolling.MaxUnavailable)
	switch surge := validatePortion(at.Child("maxSurge"), rolling.MaxSurge); {
	case unavailable != 0 && surge != 0:
		at.Child("maxSurge").Invalid(rolling.MaxSurge, "must be 0 unless maxUnavailable is")
	case unavailable == 0 && surge == 0:
		at.Child("maxUnavailable").Required("cannot be 0 when maxSurge is 0")
	}
}

func validateDaemonSetStatus(at check.Field, d, old *appsv1.DaemonSet) {
	at, s := at.Child("status"), &d.Status
	validateCounts(at, map[string]int32{
		"currentNumberScheduled": s.CurrentNumberScheduled,
		"numberMisscheduled":     s.NumberMisscheduled,
		"desiredNumberScheduled": s.DesiredNumberScheduled,
		"numberReady":            s.NumberReady,
		"updatedNumberScheduled": s.UpdatedNumberScheduled,
		"numberAvailable":        s.NumberAvailable,
		"numberUnavailable":      s.NumberUnavailable,
	})
	check.NotNegative(at.Child("observedGeneration"), &s.ObservedGeneration)
	validateCollisions(at.Child("collisionCount"), s.CollisionCount, old.Status.CollisionCount)
}
