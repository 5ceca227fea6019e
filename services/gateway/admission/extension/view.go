package extension

import (
	"cmp"
	"fmt"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// view is a request as it would be had it been made in the version that an extension asks for.
type view struct {
	version *kinds.Kind
	// body is the kind of the objects. It is the version, except in a subresource such as scale.
	body        *kinds.Kind
	object, old kinds.Object
	// question lacks its uid and its objects.
	question admissionv1.AdmissionRequest
	// connection takes the object's place in a connect.
	connection runtime.Object
	input      *input
}

func (r *request) view(version *kinds.Kind) (_ *view, err error) {
	for _, v := range r.views {
		if v.version == version {
			return v, nil
		}
	}
	asked := r.Target
	asked.Kind = version
	v := &view{version: version, body: asked.BodyKind()}
	if v.object, err = convert(r.Object, r.BodyKind(), v.body); err != nil {
		return nil, err
	}
	if v.old, err = convert(r.Old, r.BodyKind(), v.body); err != nil {
		return nil, err
	}
	kind, requestKind := v.body.GroupVersionKind, r.BodyKind().GroupVersionKind
	if r.Operation == admissionv1.Connect {
		kind = corev1.SchemeGroupVersion.WithKind(reflect.TypeOf(r.Options).Elem().Name())
		requestKind, v.connection = kind, r.Options.DeepCopyObject()
		v.connection.GetObjectKind().SetGroupVersionKind(kind)
	}
	v.question = admissionv1.AdmissionRequest{
		Kind: metav1.GroupVersionKind(kind), Resource: resourceOf(version), SubResource: r.Subresource,
		RequestKind: new(metav1.GroupVersionKind(requestKind)), RequestResource: new(resourceOf(r.Kind)), RequestSubResource: r.Subresource,
		Namespace: r.Namespace, Name: r.Name, Operation: r.Operation, UserInfo: r.user.Info(),
		DryRun: new(r.tx.Request().DryRun), Options: runtime.RawExtension{Object: r.options()},
	}
	if r.Kind == kinds.Namespace {
		v.question.Namespace = r.Name
	}
	r.views = append(r.views, v)
	return v, nil
}

func resourceOf(kind *kinds.Kind) metav1.GroupVersionResource {
	return metav1.GroupVersionResource{Group: kind.Group, Version: kind.Version, Resource: kind.Plural}
}

func convert(object kinds.Object, from, to *kinds.Kind) (kinds.Object, error) {
	if object == nil {
		return nil, nil
	}
	// The protobuf form has no apiVersion and kind.
	object.GetObjectKind().SetGroupVersionKind(from.GroupVersionKind)
	if from == to {
		return object, nil
	}
	return pipeline.Convert(object, to)
}

// subject returns what an extension knows as the object, or nil.
func (v *view) subject() runtime.Object { return cmp.Or[runtime.Object](v.connection, v.object) }

func (r *request) options() runtime.Object {
	var dryRun []string
	if r.tx.Request().DryRun {
		dryRun = []string{metav1.DryRunAll}
	}
	var options runtime.Object
	switch r.Operation {
	case admissionv1.Create:
		options = &metav1.CreateOptions{DryRun: dryRun, FieldManager: r.Manager, FieldValidation: r.Validation}
	case admissionv1.Update:
		options = &metav1.UpdateOptions{DryRun: dryRun, FieldManager: r.Manager, FieldValidation: r.Validation}
	case admissionv1.Delete:
		options = r.Options.DeepCopyObject()
	default:
		return nil
	}
	options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(reflect.TypeOf(options).Elem().Name()))
	return options
}

// adopt makes the request's object what an extension has made of a view's. If strict, a field that
// the kind does not have is an error, and otherwise it is dropped.
func (r *request) adopt(v *view, document []byte, strict bool) (changed bool, err error) {
	object, unknown, err := codec.DecodeObject(codec.JSON, document, v.body)
	if err != nil {
		return false, err
	}
	if strict && len(unknown) > 0 {
		return false, runtime.NewStrictDecodingError(unknown)
	}
	v.body.Default(object)
	if equality.Semantic.DeepEqual(object, v.object) {
		return false, nil
	}
	// Authorization was for this namespace and, unless the object is new, for this name.
	isNew := r.Operation == admissionv1.Create && r.Subresource == ""
	if object.SetNamespace(cmp.Or(object.GetNamespace(), r.Namespace)); object.GetNamespace() != r.Namespace || !isNew && object.GetName() != v.object.GetName() {
		return false, fmt.Errorf("it may not move the object to %s/%s", object.GetNamespace(), object.GetName())
	}
	if err := managedfields.ValidateManagedFields(object.GetManagedFields()); err != nil {
		r.tx.Warn(".metadata.managedFields was in an invalid state after admission, and has been put back: " + err.Error())
		object.SetManagedFields(v.object.GetManagedFields())
	}
	if object, err = convert(object, v.body, r.BodyKind()); err != nil {
		return false, err
	}
	pipeline.Overwrite(r.Object, object)
	r.views = nil
	return true, nil
}
