package cronjob

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// The world begins at midnight UTC on 1 January 2026.
func start(t *testing.T, spec string) (*plantest.World, *batchv1.CronJob) {
	c := &batchv1.CronJob{ObjectMeta: plantest.Meta("report"), Spec: batchv1.CronJobSpec{
		Schedule: "@hourly", SuccessfulJobsHistoryLimit: new(int32(2)), FailedJobsHistoryLimit: new(int32(0)),
	}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &c.Spec); err != nil {
		t.Fatal(err)
	}
	w := plantest.New(t, Controller)
	c = plantest.Put(w, c)
	w.Settle()
	return w, c
}

// expect takes the times for which there is a Job, from the day on.
func expect(t *testing.T, w *plantest.World, want ...string) {
	t.Helper()
	var got []string
	for _, j := range cache.Jobs.All(w.State) {
		got = append(got, strings.TrimPrefix(j.Annotations[batchv1.CronJobScheduledTimestampAnnotation], "2026-01-"))
	}
	plantest.Expect(t, "the Jobs", got, want...)
}

func finishLast(w *plantest.World, how batchv1.JobConditionType) {
	all := cache.Jobs.All(w.State)
	plantest.Edit(w, all[len(all)-1], func(j *batchv1.Job) {
		if j.Status.Conditions = []batchv1.JobCondition{{Type: how, Status: corev1.ConditionTrue}}; how == batchv1.JobComplete {
			j.Status.CompletionTime = new(metav1.NewTime(w.Now))
		}
	})
	w.Settle()
}

func TestAStartIsMadeOnceInItsTimeZone(t *testing.T) {
	w, c := start(t, `schedule: "0 9 * * *", timeZone: Asia/Kolkata`)
	w.Pass(3*time.Hour + 29*time.Minute)
	expect(t, w)
	w.Pass(time.Minute)
	expect(t, w, "01T09:00:00+05:30")
	active := plantest.Current(w, c).Status.Active
	w.Remove(cache.Jobs.Ref("default", active[0].Name))
	w.Pass(time.Minute)
	expect(t, w)
	plantest.Expect(t, "the Events", w.Events(), "SuccessfulCreate: Created job report-29453970", "MissingJob: Active job went missing: report-29453970")
}

func TestTheConcurrencyPolicies(t *testing.T) {
	for policy, want := range map[string][]string{"Allow": {"01T01:00:00Z", "01T02:00:00Z"}, "Forbid": {"01T01:00:00Z"}, "Replace": {"01T02:00:00Z"}} {
		w, c := start(t, "concurrencyPolicy: "+policy)
		w.Pass(time.Hour)
		w.Pass(time.Hour)
		if expect(t, w, want...); len(plantest.Current(w, c).Status.Active) != len(want) {
			t.Errorf("with %s the status is %v", policy, plantest.Current(w, c).Status)
		}
		if policy == "Forbid" {
			finishLast(w, batchv1.JobFailed)
			expect(t, w, "01T02:00:00Z")
		}
	}
}

func TestOnlyTheLastMissedStartIsMadeUpFor(t *testing.T) {
	w, c := start(t, "suspend: true")
	w.Pass(10*24*time.Hour + time.Minute)
	expect(t, w)
	plantest.Edit(w, c, func(c *batchv1.CronJob) { c.Spec.Suspend = nil })
	w.Settle()
	if expect(t, w, "11T00:00:00Z"); !strings.HasPrefix(w.Events()[1], "TooManyMissedTimes") {
		t.Error("nobody was warned")
	}

	w, _ = start(t, "startingDeadlineSeconds: 60")
	w.Pass(time.Hour + 61*time.Second)
	plantest.Expect(t, "the Events", w.Events(), "MissSchedule: Missed scheduled time to start a job: Thu, 01 Jan 2026 01:00:00 +0000")
	w.Pass(59 * time.Minute)
	expect(t, w, "01T02:00:00Z")
}

func TestTheHistoryIsLimited(t *testing.T) {
	w, c := start(t, "")
	for _, how := range []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobComplete, batchv1.JobComplete, batchv1.JobFailed} {
		w.Pass(time.Hour)
		finishLast(w, how)
	}
	expect(t, w, "01T02:00:00Z", "01T03:00:00Z")
	if status := plantest.Current(w, c).Status; status.LastSuccessfulTime.UTC().Hour() != 3 || status.LastScheduleTime.UTC().Hour() != 4 || len(status.Active) > 0 {
		t.Errorf("the status is %v", status)
	}
}

func TestADateThatNeverComesIsReported(t *testing.T) {
	w, _ := start(t, `schedule: "0 0 30 2 *"`)
	plantest.Expect(t, "the Events", w.Events(), `InvalidSchedule: The schedule "0 0 30 2 *" names no date in the next five years`)
}

func TestStartsAgreeWithCountingThemAll(t *testing.T) {
	schedules := []string{"*/7 * * * *", "30 2 * * *", "0 9-17 * * 1-5", "@monthly", "@every 95m"}
	plantest.Seeds(t, 100, func(t *testing.T, chance *rand.Rand) {
		schedule, err := parse(&batchv1.CronJob{Spec: batchv1.CronJobSpec{Schedule: schedules[chance.IntN(len(schedules))], TimeZone: new("Europe/Oslo")}})
		if err != nil {
			t.Fatal(err)
		}
		since := time.Date(2026, 3, 1, 0, 0, chance.IntN(30*86400), 0, time.UTC)
		now := since.Add(time.Duration(chance.Int64N(int64(time.Minute) << chance.IntN(17))))
		want := []time.Time{{}, schedule.Next(since)}
		for !want[1].After(now) {
			want = []time.Time{want[1], schedule.Next(want[1])}
		}
		if last, next := starts(schedule, since, now); !slices.EqualFunc(want, []time.Time{last, next}, time.Time.Equal) {
			t.Fatalf("from %v to %v: got %v and %v, want %v", since, now, last, next, want)
		}
	})
}
