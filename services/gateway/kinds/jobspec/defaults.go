// Package jobspec holds the defaults and validation of a Job, part of which a CronJob shares.
package jobspec

import (
	"cmp"
	"math"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/podspec"
)

// Default fills in what a Job leaves out.
func Default(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Completions == nil && spec.Parallelism == nil {
		spec.Completions = new(int32(1))
	}
	spec.Parallelism = cmp.Or(spec.Parallelism, new(int32(1)))
	if spec.BackoffLimitPerIndex != nil {
		spec.BackoffLimit = cmp.Or(spec.BackoffLimit, new(int32(math.MaxInt32)))
	}
	spec.BackoffLimit = cmp.Or(spec.BackoffLimit, new(int32(6)))
	if spec.PodFailurePolicy != nil {
		spec.PodReplacementPolicy = cmp.Or(spec.PodReplacementPolicy, new(batchv1.Failed))
	}
	spec.PodReplacementPolicy = cmp.Or(spec.PodReplacementPolicy, new(batchv1.TerminatingOrFailed))
	spec.CompletionMode = cmp.Or(spec.CompletionMode, new(batchv1.NonIndexedCompletion))
	spec.Suspend = cmp.Or(spec.Suspend, new(false))
	spec.ManualSelector = cmp.Or(spec.ManualSelector, new(false))
	inheritLabels(job)
	DefaultTemplate(spec)
}

// inheritLabels shares the map, so that the Job also gets the labels that Prepare gives its pods.
func inheritLabels(job *batchv1.Job) {
	if len(job.Labels) == 0 {
		job.Labels = job.Spec.Template.Labels
	}
}

// DefaultTemplate fills in the part that does not wait until a Job is made from a template.
func DefaultTemplate(spec *batchv1.JobSpec) {
	podspec.Default(&spec.Template.Spec)
	for _, rule := range ptr.Deref(spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		for i, pattern := range rule.OnPodConditions {
			rule.OnPodConditions[i].Status = cmp.Or(pattern.Status, corev1.ConditionTrue)
		}
	}
}

// DropGated clears the fields whose feature gates are off by default in Kubernetes 1.37.
func DropGated(spec *batchv1.JobSpec) {
	spec.Scheduling = nil // WorkloadWithJob
	podspec.DropGated(&spec.Template.Spec)
}

// Prepare gives a new Job a selector that matches its own pods and no others.
func Prepare(job, old *batchv1.Job) {
	DropGated(&job.Spec)
	job.Status = ptr.Deref(old, batchv1.Job{}).Status
	if old != nil || ptr.Deref(job.Spec.ManualSelector, false) {
		return
	}
	for key, value := range identity(job) {
		if !metav1.HasLabel(job.Spec.Template.ObjectMeta, key) {
			metav1.SetMetaDataLabel(&job.Spec.Template.ObjectMeta, key, value)
		}
	}
	selector := cmp.Or(job.Spec.Selector, &metav1.LabelSelector{})
	if _, found := selector.MatchLabels[batchv1.ControllerUidLabel]; !found {
		metav1.AddLabelToSelector(selector, batchv1.ControllerUidLabel, string(job.UID))
	}
	job.Spec.Selector = selector
	if len(content.IsLabelValue(job.Name)) == 0 { // A bad name is reported once, in the template.
		inheritLabels(job)
	}
}

// identity returns the labels that mark a pod as this Job's.
func identity(job *batchv1.Job) labels.Set {
	return labels.Set{
		batchv1.JobNameLabel: job.Name, "job-name": job.Name,
		batchv1.ControllerUidLabel: string(job.UID), "controller-uid": string(job.UID),
	}
}
