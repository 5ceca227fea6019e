package garbage

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile"
)

const source events.Source = "garbage-collector-controller"

// warnOfMisplacedOwners reports the references that reach into a namespace other than the object's
// own. Nothing else would explain why it is deleted while its owner lives or, if it has no
// namespace, why it never is.
func warnOfMisplacedOwners(plan *reconcile.Plan, s *cache.State, key cache.Ref, object cache.Object) {
	for _, reference := range object.GetOwnerReferences() {
		ref, known := resolve(s, key.Namespace, reference)
		owner := s.Get(ref)
		elsewhere := known && ref.Namespace != "" && (owner == nil || owner.GetUID() != reference.UID) && s.Has(ref.Resource, reference.UID)
		unreachable := !known && ref.Resource != ""
		if elsewhere || unreachable {
			plan.Do(source.Warning(described(s, key, object), "OwnerRefInvalidNamespace", "ownerRef [%s/%s, namespace: %s, name: %s, uid: %s] does not exist in namespace %q",
				reference.APIVersion, reference.Kind, key.Namespace, reference.Name, reference.UID, key.Namespace))
		}
		if unreachable {
			plan.LookAgainIn(time.Hour) // The fault outlasts its Event.
		}
	}
}

// described returns what an Event needs of an object whose Go type may not tell its kind.
func described(s *cache.State, key cache.Ref, object cache.Object) cache.Object {
	about := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
	}}
	for _, resource := range s.Resources {
		if resource.Name == key.Resource {
			about.APIVersion, about.Kind = resource.APIVersion, resource.Kind
		}
	}
	return about
}
