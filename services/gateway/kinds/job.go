package kinds

import (
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/jobspec"
	"wherry.dev/wherry/services/internal/check"
)

// Job runs pods until enough of them have succeeded.
var Job = define(Kind{
	GroupVersionKind: batchv1.SchemeGroupVersion.WithKind("Job"),
	Plural:           "jobs",
	Categories:       []string{"all"},
	Namespaced:       true,
	OrphansByDefault: true,
	Columns: columns{
		nameColumn,
		text("Status", "How far the Job has come."),
		text("Completions", "How many of the needed pods have succeeded."),
		text("Duration", "How long the Job has run."),
		ageColumn, containersColumn, imagesColumn, selectorColumn,
	},
}, rules[batchv1.Job]{
	list:     &batchv1.JobList{},
	defaults: jobspec.Default,
	prepare:  jobspec.Prepare,
	validate: jobspec.Validate,
	warnings: templateWarnings("spec.template.", func(j *batchv1.Job) *corev1.PodTemplateSpec { return &j.Spec.Template }),
	parts: map[string]part[batchv1.Job]{
		"status": {func(j, old *batchv1.Job) { j.Spec = old.Spec }, jobspec.ValidateStatus},
	},
	changed: func(j, old *batchv1.Job) bool { return check.Differ(j.Spec, old.Spec) },
	fields: func(j *batchv1.Job) fields.Set {
		return fields.Set{"status.successful": strconv.Itoa(int(j.Status.Succeeded))}
	},
	cells: jobCells,
})

func jobCells(j *batchv1.Job) []any {
	completions := fmt.Sprintf("%d/%d", j.Status.Succeeded, ptr.Deref(j.Spec.Completions, 1))
	if parallelism := ptr.Deref(j.Spec.Parallelism, 0); j.Spec.Completions == nil && parallelism > 1 {
		completions += fmt.Sprintf(" of %d", parallelism)
	}
	took := ""
	if start := j.Status.StartTime; start != nil {
		took = duration.HumanDuration(ptr.Deref(j.Status.CompletionTime, metav1.Now()).Sub(start.Time))
	}
	names, images := namesAndImages(&j.Spec.Template)
	return []any{j.Name, jobPhase(j), completions, took, age(j), names, images, metav1.FormatLabelSelector(j.Spec.Selector)}
}

func jobPhase(j *batchv1.Job) string {
	if j.DeletionTimestamp != nil && !jobspec.Has(j, batchv1.JobComplete) && !jobspec.Has(j, batchv1.JobFailed) {
		return "Terminating"
	}
	for _, condition := range []batchv1.JobConditionType{
		batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuspended, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet,
	} {
		if jobspec.Has(j, condition) {
			return string(condition)
		}
	}
	return "Running"
}
