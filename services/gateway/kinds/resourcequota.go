package kinds

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// ResourceQuota bounds what a namespace uses in all.
var ResourceQuota = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ResourceQuota"),
	Plural:           "resourcequotas",
	ShortNames:       []string{"quota"},
	Namespaced:       true,
	ReturnDeleted:    true,
	Columns: columns{
		nameColumn,
		text("Request", "The requests and counts that are used, and allowed."),
		text("Limit", "The limits that are used, and allowed."),
		ageColumn,
	},
}, rules[corev1.ResourceQuota]{
	list:     &corev1.ResourceQuotaList{},
	defaults: func(q *corev1.ResourceQuota) { podspec.RoundUp(q.Spec.Hard, q.Status.Hard, q.Status.Used) },
	prepare:  func(q, old *corev1.ResourceQuota) { q.Status = ptr.Deref(old, corev1.ResourceQuota{}).Status },
	validate: validateQuota,
	parts: map[string]part[corev1.ResourceQuota]{
		"status": {func(q, old *corev1.ResourceQuota) { q.Spec = old.Spec }, func(at check.Field, q, _ *corev1.ResourceQuota) {
			validateQuotaAmounts(at.Child("status", "hard"), q.Status.Hard)
			validateQuotaAmounts(at.Child("status", "used"), q.Status.Used)
		}},
	},
	cells: func(q *corev1.ResourceQuota) []any {
		var requests, limits []string
		for name, hard := range check.Sorted(q.Status.Hard) {
			used, list := q.Status.Used[name], &requests
			if strings.HasPrefix(string(name), "limits.") {
				list = &limits
			}
			*list = append(*list, fmt.Sprintf("%s: %s/%s", name, &used, &hard))
		}
		return []any{q.Name, strings.Join(requests, ", "), strings.Join(limits, ", "), age(q)}
	},
})

// The resources that a quota can name without a domain.
var (
	computeResources = []corev1.ResourceName{"cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"}
	storageResources = []corev1.ResourceName{"ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage", "requests.storage"}
	countedResources = []corev1.ResourceName{
		"pods", "resourcequotas", "services", "replicationcontrollers", "secrets", "configmaps",
		"persistentvolumeclaims", "services.nodeports", "services.loadbalancers",
	}
	quotaResources = slices.Concat(computeResources, storageResources, countedResources)
)

func isHugePagesQuota(name corev1.ResourceName) bool {
	return podspec.IsHugePages(name) || strings.HasPrefix(string(name), corev1.ResourceRequestsHugePagesPrefix)
}

func isStandardQuota(name corev1.ResourceName) bool {
	return slices.Contains(quotaResources, name) || isHugePagesQuota(name)
}

func validateResourceName(at check.Field, name corev1.ResourceName) {
	at.QualifiedName(string(name))
	if !strings.Contains(string(name), "/") && !isStandardQuota(name) && name != corev1.ResourceStorage {
		at.Invalid(name, "must be a standard resource, or have a domain")
	}
}

func validateQuotaAmounts(at check.Field, amounts corev1.ResourceList) {
	for name, amount := range check.Sorted(amounts) {
		at := at.Key(string(name))
		validateResourceName(at, name)
		if name == corev1.ResourceStorage {
			at.Invalid(name, "must be requests.storage in a quota")
		}
		if slices.Contains(countedResources, name) {
			name = corev1.ResourcePods // Every count is a whole number, as that of pods is.
		}
		podspec.ValidateQuantity(at, name, amount)
	}
}

func validateQuota(at check.Field, q, old *corev1.ResourceQuota) {
	at, spec := at.Child("spec"), &q.Spec
	validateQuotaAmounts(at.Child("hard"), spec.Hard)
	validateScopes(at.Child("scopes"), at.Child("scopes"), spec.Scopes, spec.Hard)
	if old != nil && !sets.New(spec.Scopes...).Equal(sets.New(old.Spec.Scopes...)) {
		at.Child("scopes").Invalid(spec.Scopes, apivalidation.FieldImmutableErrorMsg)
	}
	if spec.ScopeSelector == nil {
		return
	}
	at = at.Child("scopeSelector", "matchExpressions")
	var scopes []corev1.ResourceQuotaScope
	for _, r := range spec.ScopeSelector.MatchExpressions {
		scopes = append(scopes, r.ScopeName)
		hasValues := r.ScopeName == corev1.ResourceQuotaScopePriorityClass || r.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass
		if slices.Contains(quotaScopes, r.ScopeName) && !hasValues && r.Operator != corev1.ScopeSelectorOpExists {
			at.Child("operator").Invalid(r.Operator, "must be Exists for the scope "+string(r.ScopeName))
		}
		switch r.Operator {
		case corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn:
			at.Child("values").NotEmpty(len(r.Values))
		case corev1.ScopeSelectorOpExists, corev1.ScopeSelectorOpDoesNotExist:
			if len(r.Values) > 0 {
				at.Child("values").Invalid(r.Values, string(r.Operator)+" takes no values")
			}
		default:
			at.Child("operator").Invalid(r.Operator, "must be In, NotIn, Exists or DoesNotExist")
		}
	}
	validateScopes(at, at.Child("scopeName"), scopes, spec.Hard)
}

var quotaScopes = []corev1.ResourceQuotaScope{
	corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating,
	corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort, corev1.ResourceQuotaScopePriorityClass,
	corev1.ResourceQuotaScopeCrossNamespacePodAffinity, corev1.ResourceQuotaScopeVolumeAttributesClass,
}

func validateScopes(at, nameAt check.Field, scopes []corev1.ResourceQuotaScope, hard corev1.ResourceList) {
	for _, scope := range scopes {
		if !slices.Contains(quotaScopes, scope) {
			nameAt.Invalid(scope, "is not a known scope")
			continue
		}
		if slices.Contains(scopes, "Not"+scope) {
			at.Invalid(scopes, fmt.Sprintf("%s and Not%[1]s exclude each other", scope))
		}
		for name := range check.Sorted(hard) {
			if isStandardQuota(name) && !scopeCovers(scope, name) {
				at.Invalid(scope, "does not apply to "+string(name))
			}
		}
	}
}

func scopeCovers(scope corev1.ResourceQuotaScope, name corev1.ResourceName) bool {
	switch scope {
	case corev1.ResourceQuotaScopeBestEffort:
		return name == corev1.ResourcePods
	case corev1.ResourceQuotaScopeVolumeAttributesClass:
		return name == corev1.ResourcePersistentVolumeClaims || name == corev1.ResourceRequestsStorage
	}
	return name == corev1.ResourcePods || slices.Contains(computeResources, name)
}
