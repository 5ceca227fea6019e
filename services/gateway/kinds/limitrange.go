package kinds

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// LimitRange bounds the resources of each pod, container and claim in a namespace.
var LimitRange = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("LimitRange"),
	Plural:           "limitranges",
	ShortNames:       []string{"limits"},
	Namespaced:       true,
	CreateOnUpdate:   true,
	Columns:          createdColumns,
}, rules[corev1.LimitRange]{
	list: &corev1.LimitRangeList{},
	defaults: func(r *corev1.LimitRange) {
		if r.Name == "" && r.GenerateName == "" {
			r.Name = string(uuid.NewUUID())
		}
		for i := range r.Spec.Limits {
			item := &r.Spec.Limits[i]
			if item.Type == corev1.LimitTypeContainer {
				podspec.FillResources(&item.Default, item.Max)
				podspec.FillResources(&item.DefaultRequest, item.Default)
				podspec.FillResources(&item.DefaultRequest, item.Min)
			}
			podspec.RoundUp(item.Max, item.Min, item.Default, item.DefaultRequest, item.MaxLimitRequestRatio)
		}
	},
	validate: func(at check.Field, r, _ *corev1.LimitRange) {
		seen := check.Unique[corev1.LimitType]{}
		for i, item := range r.Spec.Limits {
			at := at.Child("spec", "limits").Index(i)
			seen.Add(at.Child("type"), item.Type)
			validateLimit(at, item)
		}
	},
	cells: func(r *corev1.LimitRange) []any { return createdCells(r) },
})

func validateLimit(at check.Field, item corev1.LimitRangeItem) {
	validateName := validateResourceName
	switch item.Type {
	case corev1.LimitTypePod:
		validateName = podspec.ValidateContainerResourceName
		at.Forbid("a pod has no defaults; give them to its containers", map[string]bool{
			"default": len(item.Default) > 0, "defaultRequest": len(item.DefaultRequest) > 0,
		})
		item.Default, item.DefaultRequest = nil, nil
	case corev1.LimitTypeContainer:
		validateName = podspec.ValidateContainerResourceName
	case corev1.LimitTypePersistentVolumeClaim:
		_, hasMin := item.Min[corev1.ResourceStorage]
		if _, hasMax := item.Max[corev1.ResourceStorage]; !hasMin && !hasMax {
			at.Child("limits").Required("needs a min or a max for storage")
		}
	default:
		at.Child("type").QualifiedName(string(item.Type))
		if !strings.Contains(string(item.Type), "/") {
			at.Child("type").Invalid(item.Type, "must be Pod, Container or PersistentVolumeClaim, or have a domain")
		}
	}
	lists := map[string]corev1.ResourceList{
		"min": item.Min, "max": item.Max, "default": item.Default, "defaultRequest": item.DefaultRequest, "maxLimitRequestRatio": item.MaxLimitRequestRatio,
	}
	for list, amounts := range check.Sorted(lists) {
		for name := range check.Sorted(amounts) {
			validateName(at.Child(list).Key(string(name)), name)
		}
	}
	for _, order := range []struct{ low, high, blamed string }{
		{"min", "max", "min"},
		{"min", "defaultRequest", "defaultRequest"},
		{"defaultRequest", "max", "defaultRequest"},
		{"defaultRequest", "default", "defaultRequest"},
		{"min", "default", "default"},
		{"default", "max", "default"},
	} {
		for name, low := range check.Sorted(lists[order.low]) {
			if high, found := lists[order.high][name]; found && low.Cmp(high) > 0 {
				at.Child(order.blamed).Key(string(name)).Invalid(lists[order.blamed][name],
					fmt.Sprintf("%s %s is above %s %s", order.low, &low, order.high, &high))
			}
		}
	}
	for name, request := range check.Sorted(item.DefaultRequest) {
		if limit, found := item.Default[name]; found && !podspec.CanOvercommit(name) && limit.Cmp(request) != 0 {
			at.Child("defaultRequest").Key(string(name)).Invalid(request, "must equal the default of "+limit.String())
		}
	}
	for name, ratio := range check.Sorted(item.MaxLimitRequestRatio) {
		at, low, high := at.Child("maxLimitRequestRatio").Key(string(name)), item.Min[name], item.Max[name]
		_, bounded := item.Max[name]
		if ratio.CmpInt64(1) < 0 {
			at.Invalid(ratio, "must be 1 or more")
		}
		if bounded && !low.IsZero() && ratio.AsApproximateFloat64() > high.AsApproximateFloat64()/low.AsApproximateFloat64()+ratioSlack {
			at.Invalid(ratio, "must not be more than max divided by min")
		}
	}
}

// ratioSlack covers the rounding of floating-point numbers, and is far below a quantity's precision.
const ratioSlack = 1e-9
