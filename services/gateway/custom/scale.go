package custom

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/gateway/kinds"
)

// steps splits a path such as ".spec.replicas".
func steps(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func (v *servedVersion) scale(object kinds.Object) (*autoscalingv1.Scale, error) {
	o, paths := own(object), v.scalePaths()
	wanted, _, wantedErr := unstructured.NestedInt64(o.Content, steps(paths.SpecReplicasPath)...)
	current, _, currentErr := unstructured.NestedInt64(o.Content, steps(paths.StatusReplicasPath)...)
	selector, selectorErr := v.selector(o)
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Name: o.Name, Namespace: o.Namespace, UID: o.UID, ResourceVersion: o.ResourceVersion, CreationTimestamp: o.CreationTimestamp},
		Spec:       autoscalingv1.ScaleSpec{Replicas: int32(wanted)},
		Status:     autoscalingv1.ScaleStatus{Replicas: int32(current), Selector: selector},
	}, cmp.Or(wantedErr, currentErr, selectorErr)
}

func (v *servedVersion) selector(o *Object) (selector string, err error) {
	if path := v.scalePaths().LabelSelectorPath; path != nil {
		selector, _, err = unstructured.NestedString(o.Content, steps(*path)...)
	}
	return selector, err
}

func (v *servedVersion) setReplicas(object kinds.Object, replicas int32) {
	// This fails only on a path that scale has just failed to read.
	_ = unstructured.SetNestedField(own(object).Content, int64(replicas), steps(v.scalePaths().SpecReplicasPath)...)
}

func (v *servedVersion) validateScale(o *Object) (faults field.ErrorList) {
	paths := v.scalePaths()
	if paths == nil {
		return nil
	}
	for _, path := range []string{paths.SpecReplicasPath, paths.StatusReplicasPath} {
		if replicas, _, err := unstructured.NestedInt64(o.Content, steps(path)...); err != nil || replicas < 0 || replicas > math.MaxInt32 {
			faults = append(faults, field.Invalid(field.NewPath(path), replicas, fmt.Sprintf("must be a whole number from 0 to %d", math.MaxInt32)))
		}
	}
	if _, err := v.selector(o); err != nil {
		faults = append(faults, field.Invalid(field.NewPath(*paths.LabelSelectorPath), "", "must be a string"))
	}
	return faults
}
