package events

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func TestAnEventIsKeptForAnHourAfterItLastHappened(t *testing.T) {
	w := plantest.New(t, Expiry(time.Hour))
	event := plantest.Put(w, &corev1.Event{ObjectMeta: plantest.Meta("web.1")})
	w.Pass(30 * time.Minute)
	plantest.Edit(w, event, func(event *corev1.Event) { event.LastTimestamp = metav1.NewTime(w.Now) })
	if w.Pass(59 * time.Minute); plantest.Current(w, event) == nil {
		t.Fatal("it has gone too soon")
	}
	if w.Pass(time.Minute); plantest.Current(w, event) != nil {
		t.Fatal("it is still there")
	}
}
