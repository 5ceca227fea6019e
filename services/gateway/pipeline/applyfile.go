package pipeline

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"wherry.dev/wherry/services/gateway/kinds"
)

var (
	lastApplied = fieldpath.MakePathOrDie("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	// Taking this away would restart the pods a second time.
	restartedAt = fieldpath.MakePathOrDie("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
	identity    = fieldpath.NewSet(
		fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"), fieldpath.MakePathOrDie("metadata"),
		fieldpath.MakePathOrDie("metadata", "name"), fieldpath.MakePathOrDie("metadata", "namespace"), lastApplied[:2])
	// fileLike are the kubectl commands that write a whole object, as a file does.
	fileLike = []string{"kubectl-client-side-apply", "kubectl-create", "kubectl-replace"}
)

// File is one object of a file, to be applied.
type File struct {
	Intent *unstructured.Unstructured
	Force  bool
	// Extend adds to a copy of the intent what the manager is to own though the file does not say it.
	Extend func(intent, current metav1.Object)
}

// ApplyFile is Apply for somebody who takes turns with kubectl on one object. The file wins over
// what kubectl set, a field that has left the file leaves the object whoever of the two applied
// it last, and kubectl's record of the last file stays true.
func (tx *Tx) ApplyFile(target Target, file File) (Result, error) {
	return tx.apply(target, func(target Target, current kinds.Object) (kinds.Object, error) {
		intent := file.Intent.DeepCopy()
		file.Extend(intent, current)
		if err := takeOverFromKubectl(target, current, intent); err != nil {
			return nil, asStatus(err)
		}
		object, err := merge(target, current, intent, file.Force)
		if err != nil {
			return nil, err
		}
		return object, recordLastApplied(object, file.Intent)
	})
}

// takeOverFromKubectl moves to the target's manager the fields of current that kubectl owns and
// that are, or were, a file's.
func takeOverFromKubectl(target Target, current kinds.Object, intent *unstructured.Unstructured) error {
	isOwn := func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == target.Manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
	}
	isKubectl := func(e metav1.ManagedFieldsEntry) bool {
		return !isOwn(e) && (e.Manager == "kubectl" || strings.HasPrefix(e.Manager, "kubectl-"))
	}
	// Once nobody owns a field, as after a file that has only a name, kubectl's writes go unrecorded.
	untracked := current.GetUID() != "" && len(current.GetManagedFields()) == 0
	if !untracked && !slices.ContainsFunc(current.GetManagedFields(), isKubectl) {
		return nil
	}
	filed, err := fieldsOf(target, intent)
	if err != nil {
		return err
	}
	// A record that cannot be read only means that less is known about the previous file.
	var previous unstructured.Unstructured
	if previous.UnmarshalJSON([]byte(current.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) == nil {
		if fields, err := fieldsOf(target, &previous); err == nil {
			filed = filed.Union(fields)
		}
	}
	owned := fieldpath.NewSet()
	if untracked {
		owned = filed.Difference(identity)
	}
	filed.Insert(lastApplied)

	own := metav1.ManagedFieldsEntry{
		Manager: target.Manager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: target.Kind.GroupVersion().String(), FieldsType: "FieldsV1",
	}
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range current.GetManagedFields() {
		if !isOwn(entry) && !isKubectl(entry) {
			entries = append(entries, entry)
			continue
		}
		fields := fieldpath.NewSet()
		if err := fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
			return err
		}
		taken := fields.Intersection(filed)
		switch {
		case isOwn(entry):
			own, taken = entry, fields
		case slices.Contains(fileLike, entry.Manager), isUndo(entry, fields), entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "":
			taken = taken.Union(fields.Difference(fieldpath.NewSet(restartedAt, restartedAt[:len(restartedAt)-1])))
		}
		owned = owned.Union(taken)
		if left := fields.Difference(taken); !left.Empty() {
			if entry.FieldsV1, err = encodeFields(left); err != nil {
				return err
			}
			entries = append(entries, entry)
		}
	}
	own.FieldsV1, err = encodeFields(owned)
	current.SetManagedFields(append(entries, own))
	return err
}

// isUndo recognizes `kubectl rollout undo`, which brings back an earlier file's template and names no manager.
func isUndo(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) bool {
	return entry.Manager == "kubectl" && entry.Subresource == "" && !fields.WithPrefix(restartedAt[0]).WithPrefix(restartedAt[1]).Empty()
}

func fieldsOf(target Target, intent *unstructured.Unstructured) (*fieldpath.Set, error) {
	value, err := trackerFor(target).types.ObjectToTyped(intent, typed.AllowDuplicates)
	if err != nil {
		return nil, err
	}
	return value.ToFieldSet()
}

func encodeFields(fields *fieldpath.Set) (*metav1.FieldsV1, error) {
	raw, err := fields.ToJSON()
	return metav1.NewFieldsV1(string(raw)), err
}

// recordLastApplied writes the annotation that kubectl's next three-way merge starts from. Where
// it would not fit, there is none, rather than one that is out of date.
func recordLastApplied(object kinds.Object, intent *unstructured.Unstructured) error {
	// kubectl always records the annotations, if only as an empty map.
	file := intent.DeepCopy()
	if file.GetAnnotations() == nil {
		file.SetAnnotations(map[string]string{})
	}
	record, err := file.MarshalJSON()
	if err != nil {
		return err
	}
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	annotations[corev1.LastAppliedConfigAnnotation] = string(record)
	if apivalidation.ValidateAnnotationsSize(annotations) != nil {
		delete(annotations, corev1.LastAppliedConfigAnnotation)
	}
	object.SetAnnotations(annotations)
	return nil
}
