package ownership

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

// Without returns a copy of an object's ownerReferences, less those to owner.
func Without(object metav1.Object, owner types.UID) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(object.GetOwnerReferences()), func(r metav1.OwnerReference) bool { return r.UID == owner })
}

// SetOwners replaces the ownerReferences of an object of any kind, unless it has changed.
func SetOwners(ref cache.Ref, object metav1.Object, owners []metav1.OwnerReference) client.Write {
	return patch(ref, metadata{ResourceVersion: object.GetResourceVersion(), OwnerReferences: &owners})
}

// AddFinalizer puts a finalizer on an object of any kind, unless it has changed.
func AddFinalizer(ref cache.Ref, object metav1.Object, finalizer string) client.Write {
	all := append(slices.Clone(object.GetFinalizers()), finalizer)
	return patch(ref, metadata{ResourceVersion: object.GetResourceVersion(), Finalizers: &all})
}

// RemoveFinalizer takes a finalizer off an object of any kind, unless it has changed.
func RemoveFinalizer(ref cache.Ref, object metav1.Object, finalizer string) client.Write {
	rest := slices.DeleteFunc(slices.Clone(object.GetFinalizers()), func(f string) bool { return f == finalizer })
	return patch(ref, metadata{ResourceVersion: object.GetResourceVersion(), Finalizers: &rest})
}

// Delete deletes an object, but not a successor of the same name.
func Delete(object cache.Object) client.Write {
	return client.Delete(cache.RefOf(object), *metav1.NewPreconditionDeleteOptions(string(object.GetUID())))
}

// metadata has pointers so that a list can be emptied as well as left alone.
type metadata struct {
	ResourceVersion string                   `json:"resourceVersion"`
	OwnerReferences *[]metav1.OwnerReference `json:"ownerReferences,omitempty"`
	Finalizers      *[]string                `json:"finalizers,omitempty"`
}

func patch(ref cache.Ref, m metadata) client.Write {
	body, _ := json.Marshal(map[string]metadata{"metadata": m}) // Strings and booleans always encode.
	return client.Patch(ref, body)
}
