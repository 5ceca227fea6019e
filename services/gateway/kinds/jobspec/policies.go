package jobspec

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

const (
	maxRules        = 20
	maxPatterns     = 20
	maxExitCodes    = 255
	maxIndexesBytes = 64 << 10
)

func validateFailurePolicy(at check.Field, spec *batchv1.JobSpec) {
	at.AtMost(len(spec.PodFailurePolicy.Rules), maxRules)
	for i, rule := range spec.PodFailurePolicy.Rules {
		at := at.Index(i)
		check.RequiredOneOf(at.Child("action"), &rule.Action, batchv1.PodFailurePolicyActionCount,
			batchv1.PodFailurePolicyActionFailIndex, batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionIgnore)
		if rule.Action == batchv1.PodFailurePolicyActionFailIndex && spec.BackoffLimitPerIndex == nil {
			at.Child("action").Invalid(rule.Action, "needs backoffLimitPerIndex")
		}
		if (rule.OnExitCodes != nil) == (len(rule.OnPodConditions) > 0) {
			at.Invalid(field.OmitValueType{}, "needs exactly one of onExitCodes and onPodConditions")
		}
		if rule.OnExitCodes != nil {
			validateExitCodes(at.Child("onExitCodes"), rule.OnExitCodes, &spec.Template.Spec)
		}
		at.Child("onPodConditions").AtMost(len(rule.OnPodConditions), maxPatterns)
		for j, pattern := range rule.OnPodConditions {
			at := at.Child("onPodConditions").Index(j)
			at.Child("type").QualifiedName(string(pattern.Type))
			check.OneOf(at.Child("status"), &pattern.Status, corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown)
		}
	}
}

func validateExitCodes(at check.Field, codes *batchv1.PodFailurePolicyOnExitCodesRequirement, pod *corev1.PodSpec) {
	check.RequiredOneOf(at.Child("operator"), &codes.Operator, batchv1.PodFailurePolicyOnExitCodesOpIn, batchv1.PodFailurePolicyOnExitCodesOpNotIn)
	named := func(c corev1.Container) bool { return c.Name == *codes.ContainerName }
	if codes.ContainerName != nil && !slices.ContainsFunc(pod.Containers, named) && !slices.ContainsFunc(pod.InitContainers, named) {
		at.Child("containerName").Invalid(*codes.ContainerName, "is not a container in the template")
	}
	at = at.Child("values")
	at.AtMost(len(codes.Values), maxExitCodes)
	if len(codes.Values) == 0 || !slices.IsSorted(codes.Values) {
		at.Invalid(codes.Values, "must be one or more codes in ascending order")
	}
	seen := check.Unique[int32]{}
	for i, code := range codes.Values {
		seen.Add(at.Index(i), code)
		if code == 0 && codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn {
			at.Index(i).Invalid(code, "is success, so it matches no failure")
		}
	}
}

func validateSuccessPolicy(at check.Field, spec *batchv1.JobSpec) {
	at.NotEmpty(len(spec.SuccessPolicy.Rules))
	at.AtMost(len(spec.SuccessPolicy.Rules), maxRules)
	for i, rule := range spec.SuccessPolicy.Rules {
		at, possible := at.Index(i), ptr.Deref(spec.Completions, 0)
		if rule.SucceededCount == nil && rule.SucceededIndexes == nil {
			at.Required("needs succeededCount or succeededIndexes")
		}
		if text := rule.SucceededIndexes; text != nil {
			at.Child("succeededIndexes").Fits(*text, maxIndexesBytes)
			possible = validateIndexList(at.Child("succeededIndexes"), *text, possible).count()
		}
		check.Between(at.Child("succeededCount"), rule.SucceededCount, 0, possible)
	}
}

// span is a run of indexes, with both ends included.
type span struct{ first, last int32 }

type indexList []span

// validateIndexList reads a list such as "1,3-5,7". It returns nil for one that it refuses.
func validateIndexList(at check.Field, text string, completions int32) indexList {
	if text == "" {
		return nil
	}
	var list indexList
	previous := int64(-1)
	for item := range strings.SplitSeq(text, ",") {
		for i, end := range strings.SplitN(item, "-", 2) {
			index, err := strconv.ParseInt(end, 10, 32)
			if err != nil || index <= previous || index >= int64(completions) {
				at.Invalid(text, "must be ascending indexes below completions, as in 1,3-5,7")
				return nil
			}
			if i > 0 {
				list[len(list)-1].last = int32(index)
			} else {
				list = append(list, span{int32(index), int32(index)})
			}
			previous = index
		}
	}
	return list
}

func (l indexList) count() int32 {
	var count int32
	for _, s := range l {
		count += s.last - s.first + 1
	}
	return count
}

func (l indexList) overlaps(other indexList) bool {
	for len(l) > 0 && len(other) > 0 {
		switch {
		case l[0].last < other[0].first:
			l = l[1:]
		case other[0].last < l[0].first:
			other = other[1:]
		default:
			return true
		}
	}
	return false
}
