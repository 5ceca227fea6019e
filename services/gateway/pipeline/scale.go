package pipeline

import (
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"wherry.dev/wherry/services/gateway/kinds"
)

// ScaleKind is what the scale subresource reads and writes. It is never stored.
var ScaleKind = &kinds.Kind{
	GroupVersionKind: autoscalingv1.SchemeGroupVersion.WithKind("Scale"),
	New: func() kinds.Object {
		return &autoscalingv1.Scale{TypeMeta: metav1.TypeMeta{APIVersion: "autoscaling/v1", Kind: "Scale"}}
	},
	Default: func(kinds.Object) {},
	Columns: []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Description: "The object's name."},
		{Name: "Desired", Type: "integer", Description: "How many replicas are wanted."},
		{Name: "Available", Type: "integer", Description: "How many there are."},
		{Name: "Age", Type: "string", Description: "The time since the object was created."},
	},
	Cells: func(object kinds.Object) []any {
		s, _ := object.(*autoscalingv1.Scale)
		return []any{s.Name, s.Spec.Replicas, s.Status.Replicas, duration.HumanDuration(time.Since(s.CreationTimestamp.Time))}
	},
}

// BodyKind returns the kind of object that a write to the target carries.
func (t Target) BodyKind() *kinds.Kind {
	switch t.Subresource {
	case "scale":
		return ScaleKind
	case "binding":
		return kinds.Binding
	case "eviction":
		return kinds.Eviction
	case "token":
		return kinds.TokenRequest
	}
	return t.Kind
}

// ScaleOf returns an object's scale subresource.
func ScaleOf(kind *kinds.Kind, object kinds.Object) (*autoscalingv1.Scale, error) {
	scale, err := kind.Scale(object)
	if err != nil {
		return nil, asStatus(err)
	}
	scale.SetGroupVersionKind(ScaleKind.GroupVersionKind)
	return scale, nil
}

func replicasPath(kind *kinds.Kind) fieldpath.Path {
	if kind.ReplicasPath == nil {
		return fieldpath.MakePathOrDie("spec", "replicas")
	}
	return pathOf(kind.ReplicasPath)
}

func pathOf(names []string) (path fieldpath.Path) {
	for _, name := range names {
		path = append(path, fieldpath.PathElement{FieldName: &name})
	}
	return path
}

// scale lets change edit old's Scale, and writes the replicas, and who owns them, back to it.
func (tx *Tx) scale(target Target, old kinds.Object, change edit) (Result, error) {
	current, err := ScaleOf(target.Kind, old)
	if err != nil {
		return Result{}, err
	}
	version := target.Kind.GroupVersion()
	owners := managedfields.NewScaleHandler(old.GetManagedFields(), version,
		managedfields.ResourcePathMappings{version.String(): replicasPath(target.Kind)})
	if current.ManagedFields, err = owners.ToSubresource(); err != nil {
		return Result{}, err
	}
	asScale := target
	asScale.Kind = ScaleKind
	edited, err := change(asScale, clone(current))
	if err != nil {
		return Result{}, err
	}
	wanted, _ := edited.(*autoscalingv1.Scale)
	// Admission sees the Scale, and not what it does to its parent.
	attempt := Writing(target, wanted, current)
	if err := tx.pipeline.Admission.Mutate(tx, attempt); err != nil {
		return Result{}, err
	}
	// A custom kind judges the number itself, under its own name for the field.
	if faults := apivalidation.ValidateNonnegativeField(int64(wanted.Spec.Replicas), field.NewPath("spec", "replicas")); len(faults) > 0 && target.Kind.Custom == nil {
		return Result{}, apierrors.NewInvalid(ScaleKind.GroupKind(), target.Name, faults)
	}
	if err := checkVersion(target, wanted, old); err != nil {
		return Result{}, err
	}
	if err := tx.pipeline.Admission.Validate(tx, attempt); err != nil {
		return Result{}, err
	}

	object := clone(old)
	target.Kind.SetReplicas(object, wanted.Spec.Replicas)
	managers, err := owners.ToParent(wanted.ManagedFields)
	if err != nil {
		return Result{}, err
	}
	object.SetManagedFields(managers)
	target.Subresource = ""
	result, err := tx.replace(target, object, old, tx.validate)
	if err != nil {
		return Result{}, err
	}
	scaled, err := ScaleOf(target.Kind, result.Object)
	if err != nil {
		return Result{}, err
	}
	return tx.result(target, scaled, result.Action), nil
}
