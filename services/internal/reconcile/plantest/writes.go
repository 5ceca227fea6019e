package plantest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

// Put is a user's write of a whole object, status included. It returns what was stored.
func Put[T cache.Object](w *World, object T) T { return PutAs(w, cache.RefOf(object).Resource, object) }

// PutAs is Put for an object whose type does not tell its resource.
func PutAs[T cache.Object](w *World, resource string, object T) T {
	ref := cache.Ref{Resource: resource, Namespace: object.GetNamespace(), Name: object.GetName()}
	w.store(ref, object, w.State.Revision+1)
	stored, _ := w.State.Get(ref).(T)
	return stored
}

// Current returns the object that now has the name of an earlier one, or nil.
func Current[T cache.Object](w *World, object T) T {
	current, _ := w.State.Get(cache.RefOf(object)).(T)
	return current
}

// Edit is a user's change to the current version of an object.
func Edit[T cache.Object](w *World, object T, change func(T)) T {
	next, _ := Current(w, object).DeepCopyObject().(T)
	change(next)
	return Put(w, next)
}

// Delete is a user's deletion. A pod that has a node stays, as terminating, until Remove.
func (w *World) Delete(ref cache.Ref, policy metav1.DeletionPropagation) {
	w.store(ref, w.deleted(w.State.Get(ref), metav1.DeleteOptions{PropagationPolicy: &policy}), w.State.Revision+1)
}

// Remove takes an object away, whatever holds it.
func (w *World) Remove(ref cache.Ref) { w.store(ref, nil, w.State.Revision+1) }

// commit makes all of a transaction's writes or none. Each sees those before it.
func (w *World) commit(writes []client.Write) error {
	staged := map[cache.Ref]cache.Object{}
	for _, write := range writes {
		old, again := staged[write.Ref]
		if !again {
			old = w.State.Get(write.Ref)
		}
		var err error
		if w.Admit != nil {
			err = w.Admit(write)
		}
		if err == nil && write.Verb != wherryv1.Verb_VERB_RECORD {
			staged[write.Ref], err = w.result(write, old)
		}
		if err != nil {
			return err
		}
	}
	for _, write := range writes {
		if event, ok := write.Object.(*corev1.Event); ok && write.Verb == wherryv1.Verb_VERB_RECORD {
			w.events = append(w.events, event.Reason+": "+event.Message)
			if w.KeepEvents {
				w.store(write.Ref, event, write.Cause.Origin)
			}
			continue
		}
		w.writes = append(w.writes, write)
		if result, ok := staged[write.Ref]; ok {
			delete(staged, write.Ref)
			w.store(write.Ref, result, write.Cause.Origin)
		}
	}
	return nil
}

// result returns what a write makes of its object.
func (w *World) result(write client.Write, old cache.Object) (cache.Object, error) {
	resource := schema.ParseGroupResource(write.Resource)
	switch creates := write.Verb == wherryv1.Verb_VERB_CREATE && write.Subresource == ""; {
	case creates && old == nil:
		return write.Object, nil
	case creates:
		return nil, apierrors.NewAlreadyExists(resource, write.Name)
	case old == nil:
		return nil, apierrors.NewNotFound(resource, write.Name)
	}

	next := w.clone(old)
	uid, version := old.GetUID(), old.GetResourceVersion()
	binding, _ := write.Object.(*corev1.Binding)
	scale, _ := write.Object.(*autoscalingv1.Scale)
	switch pod, _ := next.(*corev1.Pod); {
	case write.Options != nil:
		wanted := ptr.Deref(write.Options.Preconditions, metav1.Preconditions{})
		uid, version = ptr.Deref(wanted.UID, uid), ptr.Deref(wanted.ResourceVersion, version)
		next = w.deleted(old, *write.Options)
	case write.Patch != nil:
		// Controllers patch only lists of metadata, which a merge patch replaces whole.
		var patch metav1.PartialObjectMetadata
		w.must(json.Unmarshal(write.Patch, &patch))
		if version = patch.ResourceVersion; patch.OwnerReferences != nil {
			next.SetOwnerReferences(patch.OwnerReferences)
		}
		if patch.Finalizers != nil {
			next.SetFinalizers(patch.Finalizers)
		}
	case binding != nil:
		uid, pod.Spec.NodeName = binding.UID, binding.Target.Name
	case scale != nil:
		uid, version = scale.UID, scale.ResourceVersion
		part(next, "Spec").FieldByName("Replicas").Set(reflect.ValueOf(&scale.Spec.Replicas))
	default:
		next, version = w.clone(write.Object), write.Object.GetResourceVersion()
		kept := "Status"
		if write.Subresource == "status" {
			kept = "Spec"
		}
		if field := part(next, kept); field.IsValid() {
			field.Set(part(old, kept))
		}
	}
	if uid != old.GetUID() || version != old.GetResourceVersion() {
		return nil, apierrors.NewConflict(resource, write.Name, errors.New("it has changed"))
	}
	return next, nil
}

func (w *World) deleted(object cache.Object, options metav1.DeleteOptions) cache.Object {
	next := w.clone(object)
	var grace int64
	if pod, ok := next.(*corev1.Pod); ok && pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
		grace = ptr.Deref(options.GracePeriodSeconds, 30)
	}
	next.SetDeletionGracePeriodSeconds(&grace)
	if next.GetDeletionTimestamp() == nil {
		next.SetDeletionTimestamp(new(metav1.NewTime(w.Now)))
	}
	finalizer, ok := map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan: metav1.FinalizerOrphanDependents, metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	}[ptr.Deref(options.PropagationPolicy, "")]
	if ok && !slices.Contains(next.GetFinalizers(), finalizer) {
		next.SetFinalizers(append(next.GetFinalizers(), finalizer))
	}
	return next
}

func gone(object cache.Object) bool {
	if namespace, ok := object.(*corev1.Namespace); ok && len(namespace.Spec.Finalizers) > 0 {
		return false
	}
	return object == nil || object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 && ptr.Deref(object.GetDeletionGracePeriodSeconds(), 0) == 0
}

// store gives an object the fields that the gateway would, and tells the controllers.
func (w *World) store(ref cache.Ref, object cache.Object, origin int64) {
	revision, old := w.State.Revision+1, w.State.Get(ref)
	if gone(object) {
		object = nil
	} else {
		object = w.clone(object)
		if old == nil {
			object.SetUID(types.UID(fmt.Sprint("uid-", revision)))
			object.SetCreationTimestamp(metav1.NewTime(w.Now).Rfc3339Copy())
			object.SetGeneration(1)
		} else if spec := part(old, "Spec"); spec.IsValid() && !equality.Semantic.DeepEqual(spec.Interface(), part(object, "Spec").Interface()) {
			object.SetGeneration(old.GetGeneration() + 1)
		}
		if old != nil && bytes.Equal(w.encode(object), w.encoded[ref]) {
			return
		}
		object.SetResourceVersion(strconv.FormatInt(revision, 10))
		w.encoded[ref] = w.encode(object)
	}
	w.State.Revision = revision
	w.notice(w.State.Set(ref, object, cache.Stamp{Revision: revision, Origin: origin}))
}

func part(object cache.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

// clone goes through the wire format, which drops fractions of a second and empty lists.
func (w *World) clone(object cache.Object) cache.Object {
	clone, _ := reflect.TypeAssert[cache.Object](reflect.New(reflect.TypeOf(object).Elem()))
	w.must(clone.Unmarshal(w.encode(object)))
	return clone
}

func (w *World) encode(object cache.Object) []byte {
	encoded, err := object.Marshal()
	w.must(err)
	return encoded
}

func (w *World) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}
