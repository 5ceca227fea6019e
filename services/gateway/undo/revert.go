package undo

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"wherry.dev/wherry/services/gateway/delta"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
)

// revert returns current with a change taken back, or the fields that have changed again since.
func revert(kind *kinds.Kind, change past.Versions, current kinds.Object) (kinds.Object, []delta.Path, error) {
	if _, conflicts := delta.Revert(past.Intent(change.Before), past.Intent(change.After), past.Intent(current)); len(conflicts) > 0 {
		return nil, conflicts, nil
	}
	// Bookkeeping, such as kubectl's record of the last file, goes back where it can and otherwise stays.
	before, after := past.Whole(change.Before), past.Whole(change.After)
	for _, side := range []delta.Document{before, after} {
		metadata, _ := side["metadata"].(delta.Document)
		delete(side, "status")
		delete(metadata, "resourceVersion")
		delete(metadata, "managedFields")
	}
	now := past.Whole(current)
	document, _ := delta.Revert(before, after, now)
	data, err := json.Marshal(document)
	if err != nil {
		return nil, nil, err
	}
	object := kind.New()
	if err := utiljson.Unmarshal(data, object); err != nil {
		return nil, nil, err
	}
	managers, err := revertManagers(change.Before.GetManagedFields(), change.After.GetManagedFields(), current.GetManagedFields())
	object.SetManagedFields(managers)
	return object, nil, err
}

// shedsClaims reports whether a change scales down a StatefulSet that then deletes claims.
func shedsClaims(current, next kinds.Object) bool {
	was, isSet := current.(*appsv1.StatefulSet)
	if !isSet {
		return false
	}
	is, _ := next.(*appsv1.StatefulSet)
	policy := is.Spec.PersistentVolumeClaimRetentionPolicy
	return policy != nil && policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType && ptr.Deref(is.Spec.Replicas, 1) < ptr.Deref(was.Spec.Replicas, 1)
}

// revertManagers gives back to each manager the fields that a change took from it, and takes those that it gave.
func revertManagers(before, after, current []metav1.ManagedFieldsEntry) (result []metav1.ManagedFieldsEntry, err error) {
	for _, entry := range slices.Concat(current, before) {
		same := func(other metav1.ManagedFieldsEntry) bool {
			return other.Manager == entry.Manager && other.Operation == entry.Operation && other.Subresource == entry.Subresource && other.APIVersion == entry.APIVersion
		}
		if slices.ContainsFunc(result, same) {
			continue
		}
		var sides [3]*fieldpath.Set
		for i, entries := range [][]metav1.ManagedFieldsEntry{before, after, current} {
			sides[i] = fieldpath.NewSet()
			if at := slices.IndexFunc(entries, same); at >= 0 {
				if err := sides[i].FromJSON(bytes.NewReader(entries[at].FieldsV1.GetRawBytes())); err != nil {
					return nil, err
				}
			}
		}
		fields := sides[2].Difference(sides[1].Difference(sides[0])).Union(sides[0].Difference(sides[1]))
		if fields.Empty() {
			continue
		}
		raw, err := fields.ToJSON()
		if err != nil {
			return nil, err
		}
		entry.FieldsV1 = metav1.NewFieldsV1(string(raw))
		result = append(result, entry)
	}
	return result, nil
}

// afresh returns a deleted object as a new one, without what the cluster gave it for its last life.
func afresh(old kinds.Object) kinds.Object {
	object, _ := old.DeepCopyObject().(kinds.Object)
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetGeneration(0)
	object.SetManagedFields(slices.DeleteFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" }))
	chosen := func(field string) bool {
		return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return !strings.HasPrefix(entry.Manager, "kube-") && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
		})
	}
	switch o := object.(type) {
	case *corev1.Pod:
		if o.Spec.EphemeralContainers = nil; !chosen("nodeName") {
			o.Spec.NodeName = ""
		}
	case *corev1.PersistentVolumeClaim:
		maps.DeleteFunc(o.Annotations, func(name, _ string) bool {
			return strings.HasPrefix(name, "pv.kubernetes.io/") || strings.HasPrefix(name, "volume.kubernetes.io/")
		})
		if !chosen("volumeName") {
			o.Spec.VolumeName = ""
		}
	case *batchv1.Job:
		if !ptr.Deref(o.Spec.ManualSelector, false) {
			o.Spec.Selector = nil
			for _, labels := range []map[string]string{o.Labels, o.Spec.Template.Labels} {
				delete(labels, batchv1.ControllerUidLabel)
				delete(labels, "controller-uid")
			}
		}
	}
	return object
}
