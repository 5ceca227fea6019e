package namespace

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func newWorld(t *testing.T, names ...string) *plantest.World {
	w := plantest.New(t, Removal, DefaultAccount, RootCA("the CA"))
	for _, name := range names {
		plantest.Put(w, &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{corev1.FinalizerKubernetes}},
		})
	}
	w.Settle()
	return w
}

func contents(w *plantest.World, namespace string) (names []string) {
	w.Settle()
	for _, ref := range w.State.Contents(namespace) {
		names = append(names, ref.Resource+"/"+ref.Name)
	}
	return names
}

var (
	fixtures = []string{"configmaps/kube-root-ca.crt", "serviceaccounts/default"}
	team     = cache.Namespaces.Ref("", "team")
)

func TestANamespaceKeepsItsAccountAndCA(t *testing.T) {
	w := newWorld(t, "team")
	plantest.Expect(t, "at first", contents(w, "team"), fixtures...)
	w.Remove(cache.ServiceAccounts.Ref("team", "default"))
	ca, _ := cache.ConfigMaps.Get(w.State, "team", "kube-root-ca.crt")
	plantest.Edit(w, ca, func(ca *corev1.ConfigMap) { ca.Data["ca.crt"] = "another" })
	plantest.Expect(t, "after tampering", contents(w, "team"), fixtures...)
	if got := plantest.Current(w, ca).Data["ca.crt"]; got != "the CA" {
		t.Errorf("the certificate is %q", got)
	}
}

func TestDeletionEmptiesEveryResourceAndNoOtherNamespace(t *testing.T) {
	w := newWorld(t, "team", "team-a")
	for i := range 2*batch + 1 {
		resource := []string{"secrets", "jobs.batch", "widgets.example.com"}[i%3]
		plantest.PutAs(w, resource, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: fmt.Sprint(i)}})
	}
	w.Delete(team, "")
	plantest.Expect(t, "the deleted namespace", contents(w, "team"))
	plantest.Expect(t, "its neighbour", contents(w, "team-a"), fixtures...)
	if left := w.State.Get(team); left != nil {
		t.Errorf("the namespace is still there: %v", left)
	}
}

func TestPodsKeepWhatTheyUseUntilTheyHaveStopped(t *testing.T) {
	w := newWorld(t, "team")
	pod := w.Run(plantest.Put(w, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web"}}), true)
	w.Delete(team, "")
	plantest.Expect(t, "while the pod stops", contents(w, "team"), fixtures[0], "pods/web", fixtures[1])
	if plantest.Current(w, pod).DeletionTimestamp == nil {
		t.Fatal("the pod was not deleted")
	}
	w.Remove(cache.RefOf(pod))
	plantest.Expect(t, "afterwards", contents(w, "team"))
}

func TestAFinalizerThatHoldsANamespaceIsNamed(t *testing.T) {
	w := newWorld(t, "team")
	held := plantest.Put(w, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "held", Finalizers: []string{"example.com/hold"}}})
	w.Delete(team, "")
	plantest.Expect(t, "the contents", contents(w, "team"), "secrets/held")
	plantest.Expect(t, "the conditions", complaints(w), "Some resources are remaining: secrets has 1 resource instances",
		"Some content in the namespace has finalizers remaining: example.com/hold in 1 resource instances")
	plantest.Edit(w, held, func(secret *corev1.Secret) { secret.Finalizers = nil })
	if w.Settle(); w.State.Get(team) != nil {
		t.Error("the namespace is still there")
	}
}

func complaints(w *plantest.World) (messages []string) {
	w.Settle()
	namespace, _ := cache.Namespaces.Get(w.State, "", "team")
	for _, c := range namespace.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			messages = append(messages, c.Message)
		}
	}
	return messages
}

func TestARefusedDeletionIsReportedAndTriedAgain(t *testing.T) {
	w := newWorld(t, "team")
	w.Settle()
	w.Admit = func(write client.Write) error {
		if write.Resource == cache.ConfigMaps.Resource {
			return errors.New("a webhook says no")
		}
		return nil
	}
	w.Delete(team, "")
	plantest.Expect(t, "the conditions", complaints(w), "Failed to delete all resource types: a webhook says no")
	w.Admit = nil
	if w.Pass(time.Second); w.State.Get(team) != nil {
		t.Error("the namespace is still there")
	}
}
