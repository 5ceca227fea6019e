package long

import (
	"fmt"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestJobsEndAsTheirLimitsAndPoliciesSay(t *testing.T) {
	u := newParallelUser(t)
	// The first index succeeds and the second fails.
	halved := func(name, field string) string {
		return cluster.Job(name, `exit, "$(JOB_COMPLETION_INDEX)", done`, "completionMode: Indexed", "completions: 2", "parallelism: 2", field)
	}
	u.Apply(cluster.Job("retried", `exit, "1", broken`, "backoffLimit: 1"),
		halved("limited", "backoffLimitPerIndex: 0"), halved("led", `successPolicy: {rules: [{succeededIndexes: "0"}]}`))
	awaitField(u, "job/limited", reasonOf("Failed")+" {.status.completedIndexes} {.status.failedIndexes}", "FailedIndexes 0 1")
	awaitField(u, "job/led", reasonOf("Complete")+" {.status.completedIndexes}", "SuccessPolicy 0")
	awaitField(u, "job/retried", reasonOf("Failed")+" {.status.failed}", "BackoffLimitExceeded 2")
}

func TestACronJobMakesUpForAMissedStartAsItsPoliciesSay(t *testing.T) {
	u := newParallelUser(t)
	u.Apply(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: yearly}, spec: {schedule: "0 0 1 1 *", timeZone: Asia/Tokyo,
  concurrencyPolicy: Forbid, failedJobsHistoryLimit: 0, jobTemplate: {spec: ` + cluster.JobSpec("yearly", "serve") + `}}}`)
	missYears := func() {
		mergePatch(u, "cronjob/yearly --subresource=status", `{"status": {"lastScheduleTime": "2020-06-01T00:00:00Z"}}`)
	}
	awaitOnlyJob := func(minute int) {
		u.Until("there is one Job, of the right start", func() error {
			starts := strings.Fields(u.Kubectl("get", "jobs", "-o", `jsonpath={.items[*].metadata.annotations.batch\.kubernetes\.io/cronjob-scheduled-timestamp}`))
			return cluster.Unless(len(starts) == 1 && strings.HasSuffix(starts[0], fmt.Sprintf("-01-01T00:%02d:00+09:00", minute)), "the starts are %v", starts)
		})
	}
	missYears()
	awaitOnlyJob(0)
	u.AwaitReplicas("yearly", 1)

	mergePatch(u, "cronjob/yearly", `{"spec": {"schedule": "1 0 1 1 *"}}`)
	missYears()
	u.AwaitEvents("JobAlreadyActive: ")
	awaitOnlyJob(0)
	mergePatch(u, "cronjob/yearly", `{"spec": {"concurrencyPolicy": "Replace"}}`)
	awaitOnlyJob(1)

	mergePatch(u, u.Kubectl("get", "jobs", "-o", "name"), `{"spec": {"activeDeadlineSeconds": 1}}`)
	u.AwaitOutput("get jobs,pods", "No resources found")
}
