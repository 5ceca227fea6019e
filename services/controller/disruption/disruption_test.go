package disruption

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func ownedBy(name string, owner cache.Object) metav1.ObjectMeta {
	meta := plantest.Meta(name, "app=web")
	meta.OwnerReferences = []metav1.OwnerReference{ownership.Reference(owner)}
	return meta
}

// rolling returns a Deployment of 5 in the middle of a rollout: 4 pods are ready, one is not, and one is leaving.
func rolling(t *testing.T, spec string) (*plantest.World, *appsv1.Deployment, *policyv1.PodDisruptionBudget) {
	w := plantest.New(t, Controller)
	d := plantest.Put(w, &appsv1.Deployment{ObjectMeta: plantest.Meta("web"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(5))}})
	for i := range 6 {
		set := &appsv1.ReplicaSet{ObjectMeta: ownedBy(fmt.Sprint("web-", i/3), d), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(3))}}
		if i%3 == 0 {
			plantest.Put(w, set)
		}
		w.Run(plantest.Put(w, &corev1.Pod{ObjectMeta: ownedBy(fmt.Sprint("pod-", i), plantest.Current(w, set))}), i != 4)
	}
	w.Delete(cache.Pods.Ref("default", "pod-5"), "")
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: plantest.Meta("web"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: plantest.Selector()}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &budget.Spec); err != nil {
		t.Fatal(err)
	}
	return w, d, plantest.Put(w, budget)
}

func expect(t *testing.T, w *plantest.World, budget *policyv1.PodDisruptionBudget, want string) {
	t.Helper()
	w.Settle()
	s := plantest.Current(w, budget).Status
	plantest.Expect(t, budget.Spec.String(),
		[]string{fmt.Sprintf("%d of %d, needs %d, allows %d: %s", s.CurrentHealthy, s.ExpectedPods, s.DesiredHealthy, s.DisruptionsAllowed, s.Conditions[0].Reason)}, want)
}

func TestWhatABudgetAllows(t *testing.T) {
	for spec, want := range map[string]string{
		"minAvailable: 3":                   "4 of 6, needs 3, allows 1: SufficientPods",
		`minAvailable: "30%"`:               "4 of 5, needs 2, allows 2: SufficientPods",
		"maxUnavailable: 1":                 "4 of 5, needs 4, allows 0: InsufficientPods",
		`maxUnavailable: "30%"`:             "4 of 5, needs 3, allows 1: SufficientPods",
		"maxUnavailable: 9":                 "4 of 5, needs 0, allows 4: SufficientPods",
		"maxUnavailable: 9, selector: null": "0 of 0, needs 0, allows 0: InsufficientPods",
	} {
		w, _, budget := rolling(t, spec)
		expect(t, w, budget, want)
	}
}

func TestABudgetFollowsItsWorkload(t *testing.T) {
	w, d, budget := rolling(t, "maxUnavailable: 1")
	w.Settle()
	plantest.Edit(w, d, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(4)) })
	expect(t, w, budget, "4 of 4, needs 3, allows 1: SufficientPods")

	plantest.Edit(w, budget, func(b *policyv1.PodDisruptionBudget) {
		b.Status.DisruptedPods = map[string]metav1.Time{"pod-0": metav1.NewTime(w.Now)}
	})
	expect(t, w, budget, "3 of 4, needs 3, allows 0: InsufficientPods")
	w.Pass(deletionTimeout)
	expect(t, w, budget, "4 of 4, needs 3, allows 1: SufficientPods")

	plantest.Put(w, &corev1.Pod{ObjectMeta: ownedBy("stray", plantest.Put(w, &batchv1.Job{ObjectMeta: plantest.Meta("once")}))})
	expect(t, w, budget, "4 of 0, needs 0, allows 0: SyncFailed")
}
