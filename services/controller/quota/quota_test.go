package quota

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func TestTheStatusFollowsTheNamespace(t *testing.T) {
	w := plantest.New(t, Controller)
	w.Snapshot(cache.Resource{Name: "pods", Namespaced: true}, cache.Resource{Name: "boats.example.com", Namespaced: true})
	nine := resource.MustParse("9")
	quota := plantest.Put(w, &corev1.ResourceQuota{ObjectMeta: plantest.Meta("q"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
		"pods": nine, "count/pods": nine, "requests.cpu": nine, "count/boats.example.com": nine, "count/unknown.example.com": nine,
	}}})
	expect := func(want string) {
		t.Helper()
		w.Settle()
		status := plantest.Current(w, quota).Status
		var used []string
		for _, name := range []corev1.ResourceName{"pods", "count/pods", "requests.cpu", "count/boats.example.com"} {
			used = append(used, status.Used.Name(name, resource.DecimalSI).String())
		}
		if got := fmt.Sprint(used); got != want || len(status.Used) != 4 || len(status.Hard) != 5 {
			t.Fatalf("got %s, want %s, in %v", got, want, status)
		}
	}
	pod := func(name string) *corev1.Pod {
		resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("300m")}}
		return plantest.Put(w, &corev1.Pod{ObjectMeta: plantest.Meta(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: resources}}}})
	}
	expect("[0 0 0 0]")
	finishing, stranded := pod("a"), pod("b")
	plantest.PutAs(w, "boats.example.com", &metav1.PartialObjectMetadata{ObjectMeta: plantest.Meta("boat")})
	expect("[2 2 600m 1]")
	plantest.Edit(w, finishing, func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
	plantest.Edit(w, stranded, func(p *corev1.Pod) {
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = new(metav1.NewTime(w.Now)), new(int64(10))
	})
	expect("[1 2 300m 1]")
	w.Pass(12 * time.Second)
	expect("[0 2 0 1]")
	w.Remove(cache.RefOf(finishing))
	expect("[0 1 0 1]")

	plantest.Edit(w, quota, func(q *corev1.ResourceQuota) { q.Status = corev1.ResourceQuotaStatus{} })
	w.Pass(recheck)
	expect("[0 1 0 1]")
}
