package safe

import (
	"net/http"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAnIndexedJobRunsEachIndexAndExpires(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Job("count", `echo, "index $(JOB_COMPLETION_INDEX)."`, "completionMode: Indexed", "completions: 3", "parallelism: 2"))

	u.Expect(u.Kubectl("get", "job", "count"), "count Complete 3/3")
	u.Expect(u.Kubectl("logs", "-l", "app=count"), "index 0.", "index 1.", "index 2.")
	if pods := u.Pods("count"); len(pods) != 3 {
		t.Errorf("want a pod for each index, got %v", cluster.Names(pods))
	}
	u.Kubectl("patch", "job", "count", "-p", `{"spec": {"ttlSecondsAfterFinished": 0}}`)
	u.AwaitOutput("get jobs,pods", "No resources found")
}

func TestAFailedJobEndsTheWaitAndSaysWhy(t *testing.T) {
	u := newUser(t)
	job := cluster.Job("doomed", `exit, "42", broken`, "podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}")
	answer := u.Request(http.MethodPost, "/apply?wait=2m&namespace="+u.Namespace, job)
	u.Expect(answer.Body, "PodFailurePolicy", "failed with exit code 42")
	u.Expect(u.Kubectl("get", "job", "doomed"), "doomed Failed 0/1")
}

func TestAWaitOutlastsAJobThatExpiresAtOnce(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Job("migrate", "echo", "ttlSecondsAfterFinished: 0"), cluster.Deployment("web", 1, "-warm-up=3s"))
	u.AwaitOutput("get jobs", "No resources found")
}

func TestSuspendingAJobStopsItsPod(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.Job("endless", "serve", "backoffLimit: 0"))
	u.AwaitReplicas("endless", 1)

	u.Kubectl("patch", "job", "endless", "-p", `{"spec": {"suspend": true}}`)
	u.AwaitReplicas("endless", 0)
	u.Kubectl("patch", "job", "endless", "-p", `{"spec": {"suspend": false}}`)
	u.AwaitReplicas("endless", 1)
	u.Kubectl("patch", "job", "endless", "-p", `{"spec": {"activeDeadlineSeconds": 1}}`)
	u.AwaitEvents("Suspended: ", "Resumed: ", "DeadlineExceeded: ")
	u.AwaitReplicas("endless", 0)
}

func TestACronJobStartsAJob(t *testing.T) {
	u := newUser(t)
	u.Apply(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: tick}, spec: {schedule: "@every 2s", timeZone: Europe/Oslo,
  concurrencyPolicy: Forbid, jobTemplate: {spec: ` + cluster.JobSpec("tick", "echo, tock") + `}}}`)
	u.AwaitEvents("SuccessfulCreate: Created job tick-", "SawCompletedJob: Saw completed job: tick-")
	u.AwaitOutput("logs -l app=tick", "tock")
	u.AwaitOutput("get cronjob tick -o yaml", "lastSuccessfulTime:")
}
