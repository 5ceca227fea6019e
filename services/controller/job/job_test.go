package job

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

const complete = " SuccessCriteriaMet:CompletionsReached Complete:CompletionsReached"

func failedFor(reason string) string { return " FailureTarget:" + reason + " Failed:" + reason }

func TestPodsRunInParallelUntilEnoughHaveSucceeded(t *testing.T) {
	s := start(t, "completions: 3, parallelism: 2")
	s.expect("2/0/0")
	s.exit(0, 0)
	s.expect("1/2/0")
	s.Events()
	s.exit(0)
	s.expect("0/3/0" + complete)
	plantest.Expect(t, "the Events", s.Events(), "Completed: Job completed")
}

func TestAWorkQueueEndsWhenOneHasSucceededAndAllHaveStopped(t *testing.T) {
	s := start(t, "parallelism: 3")
	s.exit(0)
	s.expect("2/1/0")
	s.exit(1, 0)
	s.expect("0/2/1" + complete)
}

func TestMorePodsThanOneTransactionCounts(t *testing.T) {
	s := start(t, "completions: 230, parallelism: 230")
	s.exit(make([]int32, 230)...)
	if s.expect("0/230/0" + complete); len(cache.Pods.All(s.State)) != 230 {
		t.Errorf("there are %d pods", len(cache.Pods.All(s.State)))
	}
}

func TestFailuresAreRetriedEverMoreSlowlyUpToTheLimit(t *testing.T) {
	s := start(t, "backoffLimit: 2")
	s.exit(1)
	s.Pass(9 * time.Second)
	s.expect("0/0/1")
	s.Pass(time.Second)
	s.exit(1)
	s.Pass(19 * time.Second)
	s.expect("0/0/2")
	s.Pass(time.Second)
	s.exit(1)
	s.expect("0/0/3" + failedFor("BackoffLimitExceeded"))
}

func TestRestartsCountAgainstTheLimit(t *testing.T) {
	s := start(t, "backoffLimit: 2, template: {spec: {restartPolicy: OnFailure}}")
	for _, want := range []string{"1/0/0", "0/0/1 FailureTarget:BackoffLimitExceeded"} {
		plantest.Edit(s.World, s.Run(s.active()[0], false), func(pod *corev1.Pod) {
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, corev1.ContainerStatus{RestartCount: 1})
		})
		s.expect(want)
	}
}

func TestADeadlineStopsThePodsBeforeTheJobFails(t *testing.T) {
	s := start(t, "activeDeadlineSeconds: 60, completions: 2, parallelism: 2")
	s.runAll()
	s.Pass(59 * time.Second)
	s.expect("2/0/0")
	s.Pass(time.Second)
	s.expect("0/0/2 FailureTarget:DeadlineExceeded")
	s.stopTerminating(0)
	s.expect("0/0/2" + failedFor("DeadlineExceeded"))

	start(t, "activeDeadlineSeconds: 9223372036854775807").expect("1/0/0")
}

func TestSuspensionCountsNoFailureAndRestartsTheDeadline(t *testing.T) {
	s := start(t, "activeDeadlineSeconds: 60, backoffLimit: 0")
	s.runAll()
	s.edit(func(spec *batchv1.JobSpec) { spec.Suspend = new(true) })
	s.Settle()
	s.Pass(time.Hour)
	s.stopTerminating(143)
	s.expect("0/0/0 Suspended:JobSuspended")
	s.edit(func(spec *batchv1.JobSpec) { spec.Suspend = new(false) })
	s.Settle()
	s.Pass(59 * time.Second)
	s.expect("1/0/0")
}

func TestTheReplacementPolicy(t *testing.T) {
	for policy, meanwhile := range map[string]string{"TerminatingOrFailed": "1/0/1", "Failed": "0/0/0"} {
		s := start(t, "podReplacementPolicy: "+policy)
		s.runAll()
		s.Delete(cache.RefOf(s.active()[0]), "")
		s.expect(meanwhile)
		s.stopTerminating(143)
		s.expect("1/0/1")
	}
}

func TestThePodFailurePolicy(t *testing.T) {
	s := start(t, `backoffLimit: 0, podFailurePolicy: {rules: [
		{action: Ignore, onPodConditions: [{type: DisruptionTarget}]},
		{action: FailJob, onExitCodes: {containerName: other, operator: In, values: [7]}},
		{action: Ignore, onExitCodes: {operator: NotIn, values: [42]}},
		{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}`)
	s.exit(7)
	s.Pass(time.Minute)
	s.Exit(plantest.Edit(s.World, s.active()[0], func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
	}), 42)
	s.Pass(time.Minute)
	s.expect("1/0/0")
	name := s.active()[0].Name
	s.exit(42)
	s.expect("0/0/1" + failedFor("PodFailurePolicy"))
	plantest.Expect(t, "the message", []string{Ending(s.current()).Message},
		"Container app for pod default/"+name+" failed with exit code 42 matching FailJob rule at index 3")
}

func TestAnIndexedPodKnowsItsIndex(t *testing.T) {
	s := start(t, "completionMode: Indexed, completions: 2147483647, parallelism: 4")
	pod := s.active()[2]
	if !strings.HasPrefix(pod.Name, "work-2-") || pod.Spec.Hostname != "work-2" || pod.Labels[batchv1.JobCompletionIndexAnnotation] != "2" ||
		pod.Spec.Containers[0].Env[0].Name != "JOB_COMPLETION_INDEX" {
		t.Errorf("the pod is %v", pod)
	}
	s.exit(0, 1, 0, 0)
	s.Pass(time.Minute)
	s.expect("4/3/1 +0,2,3")
	s.exit(0)
	s.expect("4/4/1 +0-3")
}

func TestAnIndexedJobShrinks(t *testing.T) {
	s := start(t, "completionMode: Indexed, completions: 4, parallelism: 4")
	s.Exit(s.active()[3], 0)
	s.expect("3/1/0 +3")
	s.edit(func(spec *batchv1.JobSpec) { spec.Completions, spec.Parallelism = new(int32(2)), new(int32(2)) })
	s.expect("2/0/0")
	s.exit(0, 0)
	s.expect("0/2/0 +0,1" + complete)
}

func TestEachIndexHasItsOwnLimit(t *testing.T) {
	s := start(t, `completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 1,
		podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: In, values: [42]}}]}`)
	first := s.active()[0]
	s.exit(1, 42, 0)
	// Deleting the failed pod must not give its index a fresh start.
	s.Delete(cache.RefOf(first), "")
	s.Pass(10 * time.Second)
	s.expect("1/1/2 +2 -1")
	s.exit(1)
	s.expect("0/1/3 +2 -0,1" + failedFor("FailedIndexes"))

	s = start(t, "completionMode: Indexed, completions: 9, parallelism: 2, backoffLimitPerIndex: 0, maxFailedIndexes: 1")
	s.exit(1, 1)
	s.expect("0/0/2 -0,1" + failedFor("MaxFailedIndexesExceeded"))
}

func TestASuccessPolicyStopsTheOtherPods(t *testing.T) {
	s := start(t, `completionMode: Indexed, completions: 5, parallelism: 5, successPolicy: {rules: [{succeededIndexes: "1-3", succeededCount: 2}]}`)
	s.runAll()
	s.exit(0, 0)
	s.expect("3/2/0 +0,1")
	s.exit(0)
	s.expect("0/3/0 +0-2 SuccessCriteriaMet:SuccessPolicy")
	s.stopTerminating(143)
	s.expect("0/3/0 +0-2 SuccessCriteriaMet:SuccessPolicy Complete:SuccessPolicy")
}

func TestAJobThatAnotherManagesIsLeftAlone(t *testing.T) {
	if writes := start(t, "managedBy: example.com/queue").Writes(); len(writes) > 0 {
		t.Errorf("it wrote %v", writes)
	}
}

func TestAFinishedJobExpires(t *testing.T) {
	s := start(t, "ttlSecondsAfterFinished: 60")
	s.Pass(time.Hour)
	s.exit(0)
	if s.Pass(59 * time.Second); s.current().DeletionTimestamp != nil {
		t.Fatal("it went early")
	}
	if s.Pass(time.Second); s.current().DeletionTimestamp == nil {
		t.Fatal("it stayed")
	}
}

func TestThePodsOfADeletedJobAreLetGo(t *testing.T) {
	s := start(t, "parallelism: 2")
	s.Remove(cache.RefOf(s.job))
	if s.Settle(); len(s.active()) != 2 || slices.ContainsFunc(s.active(), tracked) {
		t.Errorf("the pods are %v", s.active())
	}
}

func TestRefusedPodsAreReportedUntilOneIsAdmitted(t *testing.T) {
	s := start(t, "suspend: true")
	validate := s.Admit
	s.Admit = func(write client.Write) error {
		if write.Resource == cache.Pods.Resource {
			return errors.New(write.Name + " is over quota")
		}
		return validate(write)
	}
	s.edit(func(spec *batchv1.JobSpec) { spec.Suspend = new(false) })
	s.expect("0/0/0 ReplicaFailure:FailedCreate")
	s.Events()
	s.Pass(time.Second)
	plantest.Expect(t, "the Events", s.Events(), "FailedCreate: Error creating: work- is over quota")
	s.Admit = validate
	s.Pass(time.Second)
	s.expect("1/0/0")
}
