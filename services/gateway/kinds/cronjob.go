package kinds

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/jobspec"
	"wherry.dev/wherry/services/internal/check"
)

// CronJob starts Jobs on a schedule.
var CronJob = define(Kind{
	GroupVersionKind: batchv1.SchemeGroupVersion.WithKind("CronJob"),
	Plural:           "cronjobs",
	ShortNames:       []string{"cj"},
	Categories:       []string{"all"},
	Namespaced:       true,
	Columns: columns{
		nameColumn,
		text("Schedule", "When Jobs start, in cron's format."),
		text("Timezone", "The time zone of the schedule."),
		boolean("Suspend", "Whether new Jobs are held back."),
		integer("Active", "How many Jobs are running."),
		text("Last Schedule", "The time since a Job last started."),
		ageColumn, containersColumn, imagesColumn, selectorColumn,
	},
}, rules[batchv1.CronJob]{
	list:             &batchv1.CronJobList{},
	bareFinalizersIn: []string{"status"},
	defaults: func(c *batchv1.CronJob) {
		spec := &c.Spec
		spec.ConcurrencyPolicy = cmp.Or(spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		spec.Suspend = cmp.Or(spec.Suspend, new(false))
		spec.SuccessfulJobsHistoryLimit = cmp.Or(spec.SuccessfulJobsHistoryLimit, new(int32(3)))
		spec.FailedJobsHistoryLimit = cmp.Or(spec.FailedJobsHistoryLimit, new(int32(1)))
		jobspec.DefaultTemplate(&spec.JobTemplate.Spec)
	},
	prepare: func(c, old *batchv1.CronJob) {
		jobspec.DropGated(&c.Spec.JobTemplate.Spec)
		c.Status = ptr.Deref(old, batchv1.CronJob{}).Status
	},
	validate: validateCronJob,
	warnings: templateWarnings("spec.jobTemplate.spec.template.", func(c *batchv1.CronJob) *corev1.PodTemplateSpec {
		return &c.Spec.JobTemplate.Spec.Template
	}),
	parts:   map[string]part[batchv1.CronJob]{"status": {prepare: func(c, old *batchv1.CronJob) { c.Spec = old.Spec }}},
	changed: func(c, old *batchv1.CronJob) bool { return check.Differ(c.Spec, old.Spec) },
	cells: func(c *batchv1.CronJob) []any {
		job, last, suspended := &c.Spec.JobTemplate.Spec, none, "False"
		if c.Status.LastScheduleTime != nil {
			last = since(c.Status.LastScheduleTime.Time)
		}
		if ptr.Deref(c.Spec.Suspend, false) {
			suspended = "True"
		}
		names, images := namesAndImages(&job.Template)
		return []any{
			c.Name, c.Spec.Schedule, ptr.Deref(c.Spec.TimeZone, none), suspended, int64(len(c.Status.Active)), last,
			age(c), names, images, metav1.FormatLabelSelector(job.Selector),
		}
	},
})

// maxCronJobName leaves room in a label for the time that is added to each Job's name.
const maxCronJobName = 52

func validateCronJob(at check.Field, c, old *batchv1.CronJob) {
	if old == nil && len(c.Name) > maxCronJobName {
		at.Child("metadata", "name").Invalid(c.Name, fmt.Sprintf("must be no more than %d characters", maxCronJobName))
	}
	at, spec := at.Child("spec"), &c.Spec
	at.Child("schedule").Needs(spec.Schedule, isSchedule)
	if spec.TimeZone != nil {
		at.Child("timeZone").Format(*spec.TimeZone, isTimeZone)
	}
	check.NotNegative(at.Child("startingDeadlineSeconds"), spec.StartingDeadlineSeconds)
	check.NotNegative(at.Child("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit)
	check.NotNegative(at.Child("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit)
	check.OneOf(at.Child("concurrencyPolicy"), &spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	jobspec.ValidateTemplate(at.Child("jobTemplate", "spec"), &spec.JobTemplate.Spec)
}

func isSchedule(schedule string) []string {
	// This comes first because the parser panics on a zone that no schedule follows.
	if strings.Contains(schedule, "TZ") {
		return []string{"cannot have TZ or CRON_TZ; use the field timeZone"}
	}
	if _, err := cron.ParseStandard(schedule); err != nil {
		return []string{err.Error()}
	}
	return nil
}

func isTimeZone(name string) []string {
	if _, err := time.LoadLocation(name); err != nil || name == "" || name != path.Clean(name) || strings.EqualFold(name, "Local") {
		return []string{"must be a zone in the IANA database, such as Europe/Oslo"}
	}
	return nil
}
