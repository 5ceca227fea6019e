// Package certificates clears away the requests that nodes make for their pods' certificates.
package certificates

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const lifetime = 30 * time.Minute

// Expiry deletes an old PodCertificateRequest. Its node has the answer by then, or asks again.
var Expiry = reconcile.Controller{
	Name: "pod-certificate-expiry",
	Keys: func(_ *cache.State, c cache.Change) []cache.Ref {
		if c.Resource == cache.PodCertificateRequests.Resource && c.After != nil {
			return []cache.Ref{c.Ref}
		}
		return nil
	},
	Plan: func(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
		request := s.Get(key)
		if request == nil || request.GetDeletionTimestamp() != nil {
			return plan
		}
		if left := request.GetCreationTimestamp().Add(lifetime).Sub(now); left > 0 {
			plan.LookAgainIn(left)
		} else {
			plan.Do(client.Delete(key, *metav1.NewPreconditionDeleteOptions(string(request.GetUID()))))
		}
		return plan
	},
}
