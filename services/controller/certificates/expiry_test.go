package certificates

import (
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func TestARequestIsKeptForHalfAnHour(t *testing.T) {
	w := plantest.New(t, Expiry)
	request := plantest.Put(w, &certificatesv1.PodCertificateRequest{ObjectMeta: plantest.Meta("req")})
	if w.Pass(29 * time.Minute); plantest.Current(w, request) == nil {
		t.Fatal("it has gone too soon")
	}
	if w.Pass(time.Minute); plantest.Current(w, request) != nil {
		t.Fatal("it is still there")
	}
}
