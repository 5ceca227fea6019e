package job

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// scene is one Job, whose every status must pass the gateway's validation.
type scene struct {
	*plantest.World
	t   *testing.T
	job *batchv1.Job
}

func start(t *testing.T, spec string) *scene {
	job := &batchv1.Job{ObjectMeta: plantest.Meta("work"), Spec: batchv1.JobSpec{Selector: plantest.Selector(), Template: plantest.Template("work")}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &job.Spec); err != nil {
		t.Fatal(err)
	}
	kinds.Job.Default(job)
	s := &scene{World: plantest.New(t, Controller, Release, Expiry), t: t}
	s.Admit = func(write client.Write) error {
		next, ok := write.Object.(*batchv1.Job)
		if ok && s.current() != nil && next.ResourceVersion == s.current().ResourceVersion {
			if faults := kinds.Job.Validate(next, s.current(), "status"); len(faults) > 0 {
				t.Fatalf("the gateway would refuse %v: %v", next.Status, faults)
			}
		}
		return nil
	}
	s.job = plantest.Put(s.World, job)
	s.Settle()
	return s
}

func (s *scene) current() *batchv1.Job { return plantest.Current(s.World, s.job) }

func (s *scene) edit(change func(*batchv1.JobSpec)) {
	plantest.Edit(s.World, s.job, func(job *batchv1.Job) { change(&job.Spec) })
}

// active is in the order of indexes, where there are any.
func (s *scene) active() []*corev1.Pod {
	return slices.DeleteFunc(cache.Pods.All(s.State), func(pod *corev1.Pod) bool { return !pods.Active(pod) })
}

// exit ends the first active pods, one for each code.
func (s *scene) exit(codes ...int32) {
	for i, pod := range s.active()[:len(codes)] {
		s.Exit(s.Run(pod, true), codes[i])
	}
	s.Settle()
}

func (s *scene) runAll() {
	for _, pod := range s.active() {
		s.Run(pod, true)
	}
	s.Settle()
}

func (s *scene) stopTerminating(code int32) {
	for _, pod := range cache.Pods.All(s.State) {
		if terminating(pod) {
			s.Exit(pod, code)
		}
	}
	s.Settle()
}

// expect takes "ACTIVE/SUCCEEDED/FAILED", then any indexes, then the conditions that hold.
func (s *scene) expect(want string) {
	s.t.Helper()
	s.Settle()
	status := s.current().Status
	got := []string{fmt.Sprintf("%d/%d/%d", status.Active, status.Succeeded, status.Failed)}
	if status.CompletedIndexes != "" {
		got = append(got, "+"+status.CompletedIndexes)
	}
	if failed := status.FailedIndexes; failed != nil && *failed != "" {
		got = append(got, "-"+*failed)
	}
	for _, c := range status.Conditions {
		if c.Status == corev1.ConditionTrue {
			got = append(got, fmt.Sprintf("%s:%s", c.Type, c.Reason))
		}
	}
	plantest.Expect(s.t, "the status", []string{strings.Join(got, " ")}, want)
}
