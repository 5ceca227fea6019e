package jobspec

import (
	"cmp"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

const (
	maxManagedBy = 63
	// Past manyIndexes, the lists of indexes in a status could outgrow an object.
	manyIndexes = 100_000
	fewIndexes  = 10_000
)

func isIndexed(spec *batchv1.JobSpec) bool {
	return ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion
}

// Validate checks a Job.
func Validate(at check.Field, job, old *batchv1.Job) {
	at, spec := at.Child("spec"), &job.Spec
	validateSpec(at, spec)
	at.Child("selector").Selector(spec.Selector)
	if spec.Selector == nil {
		at.Child("selector").Required("")
	}
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err == nil && !selector.Matches(labels.Set(spec.Template.Labels)) {
		at.Child("template", "metadata", "labels").Invalid(spec.Template.Labels, "`selector` does not match template `labels`")
	}
	if old == nil && !ptr.Deref(spec.ManualSelector, false) && spec.Selector != nil {
		validateIdentity(at, job)
	}
	if completions := ptr.Deref(spec.Completions, 0); isIndexed(spec) && completions > 0 {
		if host := fmt.Sprintf("%s-%d", job.Name, completions-1); len(validation.IsDNS1123Label(host)) > 0 {
			at.Root().Child("metadata", "name").Invalid(job.Name, "would give a pod the host name "+host+", which is not a DNS label")
		}
	}
	if old != nil {
		validateUpdate(at, spec, old)
	}
}

// ValidateTemplate checks the spec from which a CronJob makes Jobs.
func ValidateTemplate(at check.Field, spec *batchv1.JobSpec) {
	validateSpec(at, spec)
	if spec.Selector != nil {
		at.Child("selector").Invalid(spec.Selector, "must be left out, since each Job gets its own")
	}
	if ptr.Deref(spec.ManualSelector, false) {
		at.Add(field.NotSupported(at.Child("manualSelector").Path(), true, []string{"false"}))
	}
}

func validateIdentity(at check.Field, job *batchv1.Job) {
	for key, wanted := range check.Sorted(identity(job)) {
		at := at.Child("template", "metadata", "labels").Key(key)
		if value, found := job.Spec.Template.Labels[key]; !found {
			at.Required("must be " + wanted)
		} else if value != wanted {
			at.Invalid(value, "must be "+wanted)
		}
	}
	if selector, err := metav1.LabelSelectorAsSelector(job.Spec.Selector); err == nil && !selector.Matches(identity(job)) {
		at.Child("selector").Invalid(job.Spec.Selector, "`selector` not auto-generated; leave it out, or set manualSelector")
	}
}

func validateSpec(at check.Field, spec *batchv1.JobSpec) {
	check.NotNegative(at.Child("parallelism"), spec.Parallelism)
	check.NotNegative(at.Child("completions"), spec.Completions)
	check.NotNegative(at.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds)
	check.NotNegative(at.Child("backoffLimit"), spec.BackoffLimit)
	check.NotNegative(at.Child("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished)
	check.NotNegative(at.Child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex)
	check.NotNegative(at.Child("maxFailedIndexes"), spec.MaxFailedIndexes)
	check.OneOf(at.Child("completionMode"), spec.CompletionMode, batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	if by := spec.ManagedBy; by != nil {
		at.Add(validation.IsDomainPrefixedPath(at.Child("managedBy").Path(), *by)...)
		at.Child("managedBy").Fits(*by, maxManagedBy)
	}
	validateIndexes(at, spec)
	podspec.ValidateTemplate(at.Child("template"), &spec.Template)

	restartAt, restart := at.Child("template", "spec", "restartPolicy"), spec.Template.Spec.RestartPolicy
	if restart == corev1.RestartPolicyAlways {
		restartAt.Required(`valid values: "OnFailure", "Never"`)
	} else {
		check.OneOf(restartAt, &restart, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	}
	if spec.PodFailurePolicy == nil {
		check.OneOf(at.Child("podReplacementPolicy"), spec.PodReplacementPolicy, batchv1.Failed, batchv1.TerminatingOrFailed)
		return
	}
	check.OneOf(at.Child("podReplacementPolicy"), spec.PodReplacementPolicy, batchv1.Failed)
	validateFailurePolicy(at.Child("podFailurePolicy", "rules"), spec)
	if restart == corev1.RestartPolicyOnFailure {
		restartAt.Invalid(restart, "must be Never in a Job that has a podFailurePolicy")
	}
}

func validateIndexes(at check.Field, spec *batchv1.JobSpec) {
	if spec.MaxFailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		at.Child("backoffLimitPerIndex").Required("maxFailedIndexes needs it")
	}
	if !isIndexed(spec) {
		const onlyIndexed = "needs the completionMode Indexed"
		plain := ptr.Deref(spec.CompletionMode, batchv1.NonIndexedCompletion) == batchv1.NonIndexedCompletion
		if plain && spec.BackoffLimitPerIndex != nil {
			at.Child("backoffLimitPerIndex").Invalid(*spec.BackoffLimitPerIndex, onlyIndexed)
		}
		if plain && spec.MaxFailedIndexes != nil {
			at.Child("maxFailedIndexes").Invalid(*spec.MaxFailedIndexes, onlyIndexed)
		}
		if spec.SuccessPolicy != nil {
			at.Child("successPolicy").Invalid(spec.SuccessPolicy, onlyIndexed)
		}
		return
	}
	if spec.Completions == nil {
		at.Child("completions").Required("an Indexed Job needs a number of indexes")
	}
	parallel, failed := int32(manyIndexes), min(ptr.Deref(spec.Completions, manyIndexes), manyIndexes)
	if ptr.Deref(spec.Completions, 0) > manyIndexes && spec.BackoffLimitPerIndex != nil {
		parallel, failed = fewIndexes, fewIndexes
		if spec.MaxFailedIndexes == nil {
			at.Child("maxFailedIndexes").Required(fmt.Sprintf("is needed above %d completions", manyIndexes))
		}
	}
	check.Between(at.Child("parallelism"), spec.Parallelism, 0, parallel)
	check.Between(at.Child("maxFailedIndexes"), spec.MaxFailedIndexes, 0, failed)
	if spec.SuccessPolicy != nil {
		validateSuccessPolicy(at.Child("successPolicy", "rules"), spec)
	}
}

func validateUpdate(at check.Field, spec *batchv1.JobSpec, old *batchv1.Job) {
	was := &old.Spec
	if !isIndexed(spec) {
		at.Child("completions").Immutable(spec.Completions, was.Completions)
	} else if spec.Completions != nil && !ptr.Equal(spec.Completions, was.Completions) && !ptr.Equal(spec.Completions, spec.Parallelism) {
		at.Child("completions").Invalid(*spec.Completions, "can only change together with parallelism, to the same value")
	}
	at.Child("selector").Immutable(spec.Selector, was.Selector)
	at.Child("completionMode").Immutable(spec.CompletionMode, was.CompletionMode)
	at.Child("podFailurePolicy").Immutable(spec.PodFailurePolicy, was.PodFailurePolicy)
	at.Child("backoffLimitPerIndex").Immutable(spec.BackoffLimitPerIndex, was.BackoffLimitPerIndex)
	at.Child("managedBy").Immutable(spec.ManagedBy, was.ManagedBy)
	at.Child("successPolicy").Immutable(spec.SuccessPolicy, was.SuccessPolicy)

	// While no pod runs, a queueing system may still decide where the pods go and how big they are.
	waiting := ptr.Deref(was.Suspend, false) && old.Status.Active == 0 && (old.Status.StartTime == nil || Has(old, batchv1.JobSuspended))
	if waiting {
		at.Child("template", "spec").Immutable(unplaced(&spec.Template.Spec), unplaced(&was.Template.Spec))
	} else {
		at.Child("template").Immutable(spec.Template, was.Template)
	}
}

// unplaced returns a spec without what says where the pod goes and how big it is.
func unplaced(original *corev1.PodSpec) *corev1.PodSpec {
	spec := original.DeepCopy()
	spec.NodeSelector, spec.Tolerations, spec.SchedulingGates = nil, nil, nil
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = nil
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Resources = corev1.ResourceRequirements{}
		}
	}
	return spec
}
